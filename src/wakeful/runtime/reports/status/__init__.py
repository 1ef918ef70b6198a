"""Reports the state now: real progress, what is wrong, and the next useful command."""
