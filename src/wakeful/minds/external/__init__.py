"""Minds that are other programs."""
