"""Runs minds that are other programs."""
