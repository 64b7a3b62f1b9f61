"""Box2D: shapes that SWIG disowns, and userData that nothing releases."""

import sys

from leakfree_envs.fixes.box2d_shapes import free_lent_shapes
from leakfree_envs.fixes.box2d_user_data import release_after_destroying, release_with_world
from leakfree_envs.fixes.fix import Edits, Fix


def _mend(edits: Edits) -> None:
    box2d = sys.modules["Box2D"]
    free_lent_shapes(box2d, edits)
    release_after_destroying(box2d, edits)
    release_with_world(box2d, edits)


FIX = Fix(versions={"box2d": ("2.3.10",), "box2d-py": ("2.3.5", "2.3.8")}, mends={"Box2D": _mend})
