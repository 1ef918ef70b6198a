"""Reaches the web and runs programs, for every layer that needs to."""
