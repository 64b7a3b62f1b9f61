"""Starting a child, sending it a factory, keeping its processes, and reading their memory."""
