"""The owner's web page. `static/` is the page itself; the modules answer its requests."""
