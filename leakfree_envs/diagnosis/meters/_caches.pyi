def fill_caches() -> None:
    """Fill the caches of freed blocks that malloc and Python keep.

    The meters count a cached block as in use. Unless the caches are as full before a call as
    after it, whoever refills one is charged for what the other side took and kept.
    """
