"""Brings events in and carries messages out, with one module for each channel."""
