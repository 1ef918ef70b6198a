"""The agent's files and the briefing made from them."""
