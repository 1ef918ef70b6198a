"""The production engine on a virtual clock, with a scripted mind."""
