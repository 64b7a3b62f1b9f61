from typing import Any

from leakfree_envs.envs.views.values import Live
from leakfree_envs.envs.views.view import View

class VectorView(Live):
    """One of a body's vectors. As with pybox2d's, a write to it neither wakes the body nor moves
    its centre of mass.
    """

    def _read(self) -> Any: ...
    @property
    def _plain_type(self) -> type: ...

class BodyView(View):
    """The moving body with this index."""

class FixtureView(View):
    """A shape's material. A new density takes effect with the body's `ResetMassData()`."""

class JointView(View):
    """A hinge with a motor. A task that drives the motor sets it again on each step."""

class GroundFixtureView(View):
    """An edge or a polygon. It is given its place in the ground, and its corners."""

class ShapeView(View):
    """It is given its corners."""
