"""The process that runs the agents, and what keeps it healthy."""
