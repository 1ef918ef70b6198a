"""Webhooks: each kind turns a request into the fields of events."""
