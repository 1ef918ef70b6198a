"""Imports another system's home, with a reader for each system and one writer."""
