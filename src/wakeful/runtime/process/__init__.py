"""What one process needs to run an engine: locks, signals, tasks and an HTTP client."""
