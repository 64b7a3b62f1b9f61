"""The folder that `leakfree run` puts on PYTHONPATH. Any module added here lands there too."""
