"""Defines the settings, their defaults and their error messages."""
