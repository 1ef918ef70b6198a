"""Defines the commands that show what happens, or would."""
