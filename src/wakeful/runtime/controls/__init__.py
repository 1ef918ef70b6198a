"""Lets the owner steer the agent without a model."""
