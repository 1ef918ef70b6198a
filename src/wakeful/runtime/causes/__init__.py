"""One module for each cause of a turn, named as its queue is in `domain/causes.py`."""
