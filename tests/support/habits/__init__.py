"""What real models and providers do, for the stand-in in `tests/support/model.py`."""
