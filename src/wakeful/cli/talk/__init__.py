"""Defines the commands that talk to the agent."""
