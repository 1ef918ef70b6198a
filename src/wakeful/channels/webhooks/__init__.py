"""Turns a webhook's request into the fields of events, with one module for each kind."""
