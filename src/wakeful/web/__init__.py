"""Serves the daemon's HTTP API and its dashboard."""
