"""Everyday requests, sent through the installed command to a real model. `make eval` runs them."""
