"""Runs programs that a model steers: outside agents, and the shell tool's commands."""
