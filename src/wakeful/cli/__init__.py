"""Provides the `wakeful` command."""
