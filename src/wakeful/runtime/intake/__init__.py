"""The ways into the inbox."""
