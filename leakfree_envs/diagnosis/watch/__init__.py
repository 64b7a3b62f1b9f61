"""Follows the memory of a running program from outside.

`watcher` sets the pace, and `record` keeps and judges the readings. With `--explain`, `explainer`
picks a process and `inquiry` asks it. `listener` and `inside` are what runs in that process, and
`attach` puts them into a running one.
"""
