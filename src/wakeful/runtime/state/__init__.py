"""Reads and changes the stored state that policy decides on."""
