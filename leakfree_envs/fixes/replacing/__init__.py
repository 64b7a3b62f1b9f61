"""`leakfree run --replace`: our envs play the episodes of Gymnasium's Box2D ids, while they can.

`gym.make` builds the stock env, which then lies dormant behind a `stand_in`. `stock` tells what the
program has changed in Gymnasium's modules, and `proxies` stand for bodies and lists. When the
program needs something that ours can't give, the `replacement` wakes the stock env.
"""

import sys
from typing import Any

from gymnasium.envs import registration

from leakfree_envs.fixes.import_hook import ImportHook
from leakfree_envs.fixes.replacing.stand_in import creator_for
from leakfree_envs.fixes.replacing.stock import PACKAGE, TASKS


def replace_stock_ids() -> None:
    """The registry stays as it is, so that a saved spec names no class of ours."""
    load = registration.load_env_creator

    def load_env_creator(name: str) -> Any:
        creator = load(name)
        # Any other caller may want the class itself, to subclass it.
        if name in TASKS and sys._getframe(1).f_globals is vars(registration):
            return creator_for(creator, TASKS[name])
        return creator

    def remember() -> None:
        for task in TASKS.values():
            task.remember_as_imported()

    registration.load_env_creator = load_env_creator
    if PACKAGE in sys.modules:
        remember()
    else:
        ImportHook(PACKAGE, remember).install()
