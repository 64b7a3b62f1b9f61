"""An env's Python state, taken out of one process and grafted onto a new env in another.

docs/reference/recycling.md explains the whole.
"""
