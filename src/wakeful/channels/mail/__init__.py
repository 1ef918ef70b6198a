"""Mail, through IMAP and SMTP."""
