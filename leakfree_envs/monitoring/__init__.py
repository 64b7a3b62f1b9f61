"""The path under which saved specs and pickles name `MemoryMonitor`."""
