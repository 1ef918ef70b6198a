"""Runs checks, which need no model, and reads the pages that they fetch."""
