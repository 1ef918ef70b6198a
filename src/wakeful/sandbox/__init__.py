"""Runs programs that a model steers: external agents, and the shell tool's commands."""
