"""A whole program that is replaced before it runs out of memory, and its checkpoints.

The program's `checkpoints` keep an `archive` for each save in a `folder`. The `supervisor` runs one
`launch` after another, each under a `budget`. The two sides talk over a `link`.
"""
