"""The folder that `leakfree watch --explain` puts on PYTHONPATH."""
