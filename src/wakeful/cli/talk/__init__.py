"""The commands that talk to the agent."""
