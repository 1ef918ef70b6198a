"""The plan as the owner writes it. Whatever is changed in it, every other byte stays."""
