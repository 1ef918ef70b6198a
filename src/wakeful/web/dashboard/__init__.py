"""Serves the owner's web page. `static/` is the page; the modules answer its requests."""
