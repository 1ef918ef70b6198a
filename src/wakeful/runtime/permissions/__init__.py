"""Approvals and grants: how the owner allows what a turn may not do by itself."""
