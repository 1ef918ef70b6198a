"""What the owner can do without a model."""
