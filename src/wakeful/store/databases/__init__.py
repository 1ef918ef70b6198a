"""The two databases that can hold the store. All that is particular to one of them is here."""
