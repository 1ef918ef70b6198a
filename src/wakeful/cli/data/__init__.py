"""Defines the commands that keep, restore and remove stored data."""
