"""Probes that need no model, and the means that they share with tools and jobs."""
