"""Reads a conversation as a chat shows it: its lines, and what waits for the owner there."""
