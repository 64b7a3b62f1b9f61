"""`leakfree run --replace`: our envs play the episodes of Gymnasium's Box2D ids, while they can.

`gym.make` builds the stock env, which then lies dormant behind a `stand_in`. `stock` tells what the
program has changed in Gymnasium and Box2D. When the program needs something that ours can't give,
the `replacement` wakes the stock env, and takes it through the `journal` of the episode.
Where there is no stock env, `serving` gives the id to the batch engine alone.
"""

import sys
from typing import Any

import gymnasium as gym
from gymnasium.envs import registration

from leakfree_envs.fixes.import_hook import ImportHook
from leakfree_envs.fixes.replacing.notices import say
from leakfree_envs.fixes.replacing.serving import (
    creator_in_place_of,
    register_missing_ids,
    v2_creator,
)
from leakfree_envs.fixes.replacing.stand_in import creator_for
from leakfree_envs.fixes.replacing.stock import PACKAGE, TASKS, box2d_as_imported


def replace_stock_ids() -> None:
    """Gymnasium's specs stay as they are, so that a saved spec names no class of ours."""
    load = registration.load_env_creator

    def load_env_creator(name: str) -> Any:
        # Any other caller may want the class itself, to subclass it.
        if sys._getframe(1).f_globals is not vars(registration):
            return load(name)
        if served := v2_creator(name):
            return served
        try:
            creator = load(name)
        except (ImportError, gym.error.DependencyNotInstalled) as error:
            if served := creator_in_place_of(name, error):
                return served
            raise
        home = f"{getattr(creator, '__module__', '')}:{getattr(creator, '__qualname__', '')}"
        if task := TASKS.get(name) or TASKS.get(home):
            return creator_for(creator, task)
        is_wrapper = isinstance(creator, type) and issubclass(creator, gym.Wrapper)
        if not (is_wrapper or name.startswith("leakfree_envs.")):
            say(f"{name} is not replaced: only Gymnasium's three Box2D classes can be.")
        return creator

    def remember() -> None:
        for task in TASKS.values():
            task.remember_as_imported()

    register_missing_ids()
    registration.load_env_creator = load_env_creator
    for module, callback in (("Box2D", box2d_as_imported), (PACKAGE, remember)):
        if sys.modules.get(module):
            callback()
        else:
            ImportHook(module, callback).install()
