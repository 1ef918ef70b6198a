"""Holds an outside agent's model requests to the ledger."""
