"""Follows the memory of a running program from outside.

`program` starts or joins it, `tree` reads its processes, `record` keeps and judges their readings,
`watcher` sets the pace, and `report` shows the result.
"""
