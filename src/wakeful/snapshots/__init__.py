"""Copies of the folders that turns change, kept in the home so that a change can be undone."""
