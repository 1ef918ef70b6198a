"""Moving in from another system: a reader for each, and one writer."""
