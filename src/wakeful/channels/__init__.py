"""Connections that bring events and carry messages: one module per channel."""
