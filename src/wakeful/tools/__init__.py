"""What a mind may do."""
