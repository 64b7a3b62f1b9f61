"""`python -m leakfree_envs` is the `leakfree` command."""

import sys

from leakfree_envs.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
