"""Box2D worlds and fixtures that give all their memory back."""

from leakfree_envs.engines.box2d.fixtures import FixtureMaker, fixture_maker
from leakfree_envs.engines.box2d.worlds import new_world

__all__ = ["FixtureMaker", "fixture_maker", "new_world"]
