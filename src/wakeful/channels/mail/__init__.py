"""Receives mail through IMAP, and sends it through SMTP."""
