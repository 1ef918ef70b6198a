"""What the owner is told, and how it reaches them."""
