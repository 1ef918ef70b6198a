"""A runtime for always-on AI agents."""
