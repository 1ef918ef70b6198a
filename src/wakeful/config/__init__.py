"""Settings, their defaults and their error messages."""
