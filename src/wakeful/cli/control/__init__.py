"""Defines the commands that steer the agent without a model."""
