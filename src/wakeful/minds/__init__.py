"""What runs a turn: one module per kind of mind."""
