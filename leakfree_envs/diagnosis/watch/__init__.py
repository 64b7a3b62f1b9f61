"""Follows the memory of a running program from outside.

`program` starts or joins it, `tree` reads its processes, `record` keeps and judges their readings,
and `watcher` sets the pace. With `--explain`, `explainer` picks a process and `inquiry` asks it.
`startup/` and `inside` are what runs in that process, and `attach` puts them into a running one.
"""
