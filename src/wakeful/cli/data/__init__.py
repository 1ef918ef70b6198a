"""The commands that keep, restore and remove stored data."""
