"""Applies policy to the store: engine, turns, sender, controls and daemon."""
