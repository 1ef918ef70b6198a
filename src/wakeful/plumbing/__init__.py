"""Reaching the web and running programs, for every layer that needs to."""
