"""What the owner can ask about. A report changes nothing."""
