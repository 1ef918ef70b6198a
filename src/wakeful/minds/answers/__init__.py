"""Reads what a model has written: its reasoning, its tool calls and its answer."""
