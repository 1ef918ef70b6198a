"""The commands that show what happens, or would."""
