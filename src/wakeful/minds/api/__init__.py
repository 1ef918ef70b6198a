"""The `api` mind, which speaks to a model's API itself."""
