"""Answers the owner's questions. Reports open files, so they run in read transactions."""
