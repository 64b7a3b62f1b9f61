"""The `leakfree` command: arguments in, exit status out."""


class UsageError(Exception):
    """A mistake in what the user asked for, shown as one line and exit status 2."""
