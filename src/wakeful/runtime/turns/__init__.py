"""One run of a mind, from its briefing to its end."""
