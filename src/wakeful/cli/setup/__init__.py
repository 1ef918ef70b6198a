"""The commands that set up a home."""
