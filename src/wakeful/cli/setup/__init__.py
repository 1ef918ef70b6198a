"""Holds the commands that set up a home."""
