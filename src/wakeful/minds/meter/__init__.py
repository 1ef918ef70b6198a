"""Holds an external agent's model requests to the ledger."""
