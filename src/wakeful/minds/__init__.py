"""Runs turns, with one module for each kind of mind."""
