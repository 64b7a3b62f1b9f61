"""Starting other processes, talking to them, measuring them and ending them.

A `worker_process` comes from an `interpreter` or a `fork_server`, lives under a `keeper` and talks
over a `channel`. A `program` is someone else's, and `startup` runs our code in it. `tree` measures
both.
"""
