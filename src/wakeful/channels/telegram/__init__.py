"""Connects to Telegram through the Bot API."""
