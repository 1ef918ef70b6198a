"""Finding events and turns by their words, and by filters."""
