"""Shows what a turn changed, and takes it back. The commands load this only when used."""
