"""Many worlds of one scene, read and changed as arrays."""

import copy
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakfree_envs.engines.batch import envelope, lend_storage
from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.pooling import Scope
from leakfree_envs.stored_names import public
from leakfree_envs.worlds._kernel import Kernel, as_numbers, rows_of
from leakfree_envs.worlds.catalog import Catalog
from leakfree_envs.worlds.frames import Frames
from leakfree_envs.worlds.parts import HOME, Part, Parts, Which
from leakfree_envs.worlds.results import Contacts, Events, Hits, Numbers, Outline
from leakfree_envs.worlds.scene import Scene

Flags = NDArray[np.bool_]

MAX_WORLDS = 65_536
SNAPSHOT_FORMAT = 1
_WORLDS_WORTH_A_TRIM = 128  # they take megabytes, which malloc would keep


@public(HOME)
class Worlds(Frames):
    """`count` worlds, which start as `scene` describes. Close them, or use `with`.

    Every array has the worlds on its first axis: all of them, or those that `which` chooses, by
    their numbers or by a boolean for each. A list in place of one body or joint adds the next axis.
    Readings are new arrays of doubles, as pybox2d gives. What goes in is broadcast.
    """

    _scope: Scope | None = None

    def __init__(self, scene: Scene, count: int = 1) -> None:
        if not isinstance(scene, Scene):
            raise TypeError(f"worlds need a Scene, not {scene!r}")
        self._count = whole_number("count", count, 1, MAX_WORLDS)
        self._scene = copy.copy(scene)  # which may yet grow
        self._scope = Scope()
        try:
            storage = lend_storage(self._scope, worlds=len(self) + 1)
            self._kernel = Kernel(storage, len(self), Catalog(self._scene))
            self.reset()
        except BaseException:
            self._scope.close()
            raise

    def __len__(self) -> int:
        return self._count

    def reset(
        self, changes: Mapping[Part | Scene, Mapping[str, Any]] | None = None, which: Which = None
    ) -> None:
        """Build the worlds anew. `changes` replaces the scene's numbers, part by part.

        For example, `{ball: {"position": starts, "radius": 0.3}, scene: {"gravity": (0, -5)}}`.
        If one is refused, no world has changed.
        """
        self._kernel.build(changes, which)

    def step(self, times: int = 1, which: Which = None) -> None:
        """Box2D's `Step`, so many times. A force lasts for the first of them."""
        if type(times) is not int or times != 1:
            times = whole_number("times", times, 1, 10**9)
        self._kernel.step(times, which)

    def position(self, body: Parts, which: Which = None) -> Numbers:
        """Of the body's origin."""
        return self._kernel.read("position", body, which)

    def center(self, body: Parts, which: Which = None) -> Numbers:
        """Where its center of mass is."""
        return self._kernel.read("center", body, which)

    def angle(self, body: Parts, which: Which = None) -> Numbers:
        return self._kernel.read("angle", body, which)

    def velocity(self, body: Parts, which: Which = None) -> Numbers:
        """Of its center of mass."""
        return self._kernel.read("velocity", body, which)

    def spin(self, body: Parts, which: Which = None) -> Numbers:
        return self._kernel.read("spin", body, which)

    def mass(self, body: Parts, which: Which = None) -> Numbers:
        return self._kernel.read("mass", body, which)

    def inertia(self, body: Parts, which: Which = None) -> Numbers:
        """About its origin."""
        return self._kernel.read("inertia", body, which)

    def awake(self, body: Parts, which: Which = None) -> Flags:
        return self._kernel.read("awake", body, which).astype(np.bool_)

    def present(self, body: Parts, which: Which = None) -> Flags:
        """False once it has been removed. It then keeps its last place, and ignores changes."""
        return self._kernel.read("present", body, which).astype(np.bool_)

    def joint_position(self, joint: Parts, which: Which = None) -> Numbers:
        """A hinge's or a weld's angle, a slider's translation, or a rod's length."""
        return self._kernel.read("joint_position", joint, which)

    def joint_speed(self, joint: Parts, which: Which = None) -> Numbers:
        return self._kernel.read("joint_speed", joint, which)

    def touching(self, part: Parts, other: Parts | None = None, which: Which = None) -> Flags:
        """Whether a body, ground or fixture touches anything, or `other`, or any in that list."""
        return self._kernel.met("touching", part, other, which)

    def began(self, part: Parts, other: Parts | None = None, which: Which = None) -> Flags:
        """Like `touching`, for a contact that began in the last step."""
        return self._kernel.met("began", part, other, which)

    def ended(self, part: Parts, other: Parts | None = None, which: Which = None) -> Flags:
        """Like `touching`, for a contact that ended in the last step."""
        return self._kernel.met("ended", part, other, which)

    def events(self) -> Events:
        """Every contact that began or ended in each world's last step."""
        world, fixture_a, fixture_b, a, b, began = self._kernel.events()
        return Events(world, fixture_a, fixture_b, a, b, began != 0)

    def contacts(self) -> Contacts:
        """Every two fixtures that touch, with their points and the last step's impulses."""
        (world, fixture_a, fixture_b, a, b), found = self._kernel.contacts()
        numbers = {name: found[name].astype(np.float64) for name in Contacts._fields[-3:]}
        normal, count = found["normal"].astype(np.float64), found["point_count"].astype(np.intp)
        return Contacts(world, fixture_a, fixture_b, a, b, normal, count, **numbers)

    def cast(
        self, start: ArrayLike, end: ArrayLike, mask: int = 0xFFFF, which: Which = None
    ) -> Hits:
        """The first fixture on each ray, sensors included, of those whose category is in `mask`.

        The points are shaped (worlds, ..., 2), with any axes for the rays. One point, or a first
        axis of 1, serves every world.
        """
        mask = whole_number("mask", mask, 0, 0xFFFF)
        start, end = as_numbers("start", start), as_numbers("end", end)
        shapes = [start.shape, end.shape]
        axes = {len(shape) for shape in shapes} - {1}
        if len(axes) > 1 or any(shape[-1:] != (2,) for shape in shapes):
            raise ValueError(f"start and end must both be shaped (worlds, ..., 2), not {shapes}")
        rays = np.broadcast_shapes(*(shape[1:-1] for shape in shapes))
        return Hits(*self._kernel.cast(start, end, rays, mask, which))

    def outlines(self, world: int) -> list[Outline]:
        """One world's shapes where they stand, the ground's first."""
        entries = self._scene._entries
        found = self._kernel.outlines(whole_number("world", world, 0, len(self) - 1))
        return [
            Outline(entries[i].body, entries[i].part, at, radius, entries[i].sensor)
            for i, at, radius in found
        ]

    def apply_force(
        self,
        body: Parts,
        force: ArrayLike,
        at: ArrayLike | None = None,
        wake: bool = True,
        which: Which = None,
    ) -> None:
        """For the next step, `at` a point of the world or else at the center of mass."""
        self._kernel.change("force", body, force, at, wake, which)

    def apply_impulse(
        self,
        body: Parts,
        impulse: ArrayLike,
        at: ArrayLike | None = None,
        wake: bool = True,
        which: Which = None,
    ) -> None:
        self._kernel.change("impulse", body, impulse, at, wake, which)

    def apply_torque(
        self, body: Parts, torque: ArrayLike, wake: bool = True, which: Which = None
    ) -> None:
        self._kernel.change("torque", body, torque, None, wake, which)

    def apply_angular_impulse(
        self, body: Parts, impulse: ArrayLike, wake: bool = True, which: Which = None
    ) -> None:
        self._kernel.change("angular_impulse", body, impulse, None, wake, which)

    def set_motor(
        self,
        joint: Parts,
        speed: ArrayLike | None = None,
        strength: ArrayLike | None = None,
        which: Which = None,
    ) -> None:
        """Set a hinge's or a slider's motor, which wakes its bodies. A strength of 0 is none."""
        self._kernel.change("motor", joint, speed, strength, True, which)

    def set_velocity(
        self,
        body: Parts,
        velocity: ArrayLike | None = None,
        spin: ArrayLike | None = None,
        which: Which = None,
    ) -> None:
        self._kernel.change("motion", body, velocity, spin, True, which)

    def place(
        self,
        body: Parts,
        position: ArrayLike | None = None,
        angle: ArrayLike | None = None,
        which: Which = None,
    ) -> None:
        """Move a body at once, as assigning to Box2D's `transform` does."""
        self._kernel.change("place", body, position, angle, True, which)

    def remove(self, body: Parts, which: Which = None) -> None:
        """Box2D's `DestroyBody`, until the next reset. Its contacts end in the next step."""
        self._kernel.remove(body, which)

    def clone_state(self, which: Which = None) -> list[bytes]:
        """A snapshot of each world."""
        return [
            envelope.seal(SNAPSHOT_FORMAT, "Worlds", None, self._kernel.save(row))
            for row in rows_of(which, len(self))
        ]

    def restore_state(self, states: bytes | Sequence[bytes], which: Which = None) -> None:
        """Give each world its snapshot, or all of them one. A bad one changes no world."""
        rows = rows_of(which, len(self))
        states, opened = envelope.one_for_each(states, len(rows)), {}
        for row, state in zip(rows, states, strict=True):
            if id(state) not in opened:
                try:
                    opened[id(state)] = envelope.unseal(
                        state, SNAPSHOT_FORMAT, "Worlds", False
                    ).state
                    self._kernel.load(-1, opened[id(state)])
                except ValueError as error:
                    message = f"cannot restore the snapshot for world {row}: {error}"
                    raise ValueError(message) from None
        for row, state in zip(rows, states, strict=True):
            if self._kernel.active[row]:
                self._kernel.load(row, opened[id(state)])
                self._kernel.builds[row] += 1

    def close(self) -> None:
        """Give the worlds' memory back. Idempotent."""
        if self._scope is None or self._scope.closed:
            return
        self._kernel.release()
        self._scope.close()
        if len(self) >= _WORLDS_WORTH_A_TRIM and not sys.is_finalizing():
            from leakfree_envs.allocators import trim_heap  # which imports psutil

            trim_heap()

    def __enter__(self) -> "Worlds":
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __del__(self, _exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not _exiting() and self._scope is not None and not self._scope.closed:
            self.close()
            warnings.warn("Worlds were dropped without close()", ResourceWarning, 2)

    def __reduce__(self) -> tuple[Any, ...]:
        return Worlds, (self._scene, len(self)), self.clone_state()

    def __setstate__(self, states: list[bytes]) -> None:
        self.restore_state(states)
