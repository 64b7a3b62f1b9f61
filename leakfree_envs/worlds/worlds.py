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
from leakfree_envs.worlds._kernel import Kernel
from leakfree_envs.worlds.catalog import Catalog, Parts
from leakfree_envs.worlds.choosing import Which, rows_of, spread_over
from leakfree_envs.worlds.parts import HOME, Part
from leakfree_envs.worlds.results import Contacts, Events, Hits, Numbers, Outline
from leakfree_envs.worlds.scene import Scene
from leakfree_envs.worlds.tables import as_numbers

Flags = NDArray[np.bool_]

MAX_WORLDS = 65_536
SNAPSHOT_FORMAT = 1
_WORLDS_WORTH_A_TRIM = 128  # they take megabytes, which malloc would keep
_BODY, _MOTOR = ("body",), ("hinge", "slider")
_JOINT, _SOLID = (*_MOTOR, "rod", "weld"), ("body", "ground", "fixture")


@public(HOME)
class Worlds:
    """`count` worlds, which start as `scene` describes. Close them, or use `with`.

    Every array has the worlds on its first axis: all of them, or those that `which` chooses, by
    their numbers or by a boolean for each. A list in place of one body or joint adds the next axis.
    Readings are new arrays of doubles, as pybox2d gives. What goes in is broadcast.
    """

    _scope: Scope | None = None

    def __init__(self, scene: Scene, count: int = 1) -> None:
        if not isinstance(scene, Scene):
            raise TypeError(f"worlds need a Scene, not {scene!r}")
        self._everyone = np.arange(whole_number("count", count, 1, MAX_WORLDS))
        self._scene = copy.deepcopy(scene)  # which may yet grow
        self._catalog = Catalog(self._scene)
        self._scope = Scope()
        try:
            storage = lend_storage(self._scope, worlds=len(self) + 1)
            self._kernel = Kernel(storage, len(self), self._scene._tables, self._catalog.fixtures)
            self.reset()
        except BaseException:
            self._scope.close()
            raise

    def __len__(self) -> int:
        return len(self._everyone)

    def reset(
        self, changes: Mapping[Part | Scene, Mapping[str, Any]] | None = None, which: Which = None
    ) -> None:
        """Build the worlds anew. `changes` replaces the scene's numbers, part by part.

        For example, `{ball: {"position": starts, "radius": 0.3}, scene: {"gravity": (0, -5)}}`.
        If one is refused, no world has changed.
        """
        rows = rows_of(which, self._everyone)
        places, values = self._catalog.replacements(changes, self._kernel.active[rows])
        self._kernel.build(rows, places, values)

    def step(self, times: int = 1, which: Which = None) -> None:
        """Box2D's `Step`, so many times. A force lasts for the first of them."""
        if type(times) is not int or times != 1:
            times = whole_number("times", times, 1, 10**9)
        self._kernel.step(rows_of(which, self._everyone), times)

    def position(self, body: Parts, which: Which = None) -> Numbers:
        """Of the body's origin."""
        return self._read("position", body, _BODY, which)

    def center(self, body: Parts, which: Which = None) -> Numbers:
        """Where its center of mass is."""
        return self._read("center", body, _BODY, which)

    def angle(self, body: Parts, which: Which = None) -> Numbers:
        return self._read("angle", body, _BODY, which)

    def velocity(self, body: Parts, which: Which = None) -> Numbers:
        """Of its center of mass."""
        return self._read("velocity", body, _BODY, which)

    def spin(self, body: Parts, which: Which = None) -> Numbers:
        return self._read("spin", body, _BODY, which)

    def mass(self, body: Parts, which: Which = None) -> Numbers:
        return self._read("mass", body, _BODY, which)

    def inertia(self, body: Parts, which: Which = None) -> Numbers:
        """About its origin."""
        return self._read("inertia", body, _BODY, which)

    def awake(self, body: Parts, which: Which = None) -> Flags:
        return self._read("awake", body, _BODY, which).astype(np.bool_)

    def present(self, body: Parts, which: Which = None) -> Flags:
        """False once it has been removed. It then keeps its last place, and ignores changes."""
        return self._read("present", body, _BODY, which).astype(np.bool_)

    def joint_position(self, joint: Parts, which: Which = None) -> Numbers:
        """A hinge's or a weld's angle, a slider's translation, or a rod's length."""
        return self._read("joint_position", joint, _JOINT, which)

    def joint_speed(self, joint: Parts, which: Which = None) -> Numbers:
        return self._read("joint_speed", joint, _JOINT, which)

    def touching(self, part: Parts, other: Parts | None = None, which: Which = None) -> Flags:
        """Whether a body, ground or fixture touches anything, or `other`, or any in that list."""
        return self._met("touching", part, other, which)

    def began(self, part: Parts, other: Parts | None = None, which: Which = None) -> Flags:
        """Like `touching`, for a contact that began in the last step."""
        return self._met("began", part, other, which)

    def ended(self, part: Parts, other: Parts | None = None, which: Which = None) -> Flags:
        """Like `touching`, for a contact that ended in the last step."""
        return self._met("ended", part, other, which)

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
        """The first fixture on each ray, of those whose category is in `mask`.

        The points are shaped (worlds, ..., 2), with any axes for the rays. One point, or a first
        axis of 1, serves every world.
        """
        rows, mask = rows_of(which, self._everyone), whole_number("mask", mask, 0, 0xFFFF)
        given = {"start": as_numbers("start", start), "end": as_numbers("end", end)}
        shapes = [points.shape for points in given.values()]
        axes = {len(shape) for shape in shapes} - {1}
        if len(axes) > 1 or any(shape[-1:] != (2,) for shape in shapes):
            raise ValueError(f"start and end must both be shaped (worlds, ..., 2), not {shapes}")
        rays = np.broadcast_shapes(*(shape[1:-1] for shape in shapes))
        shape, flat = (len(rows), *rays), (len(rows), int(np.prod(rays)), 2)
        starts, ends = (spread_over(*item, (*shape, 2)).reshape(flat) for item in given.items())
        fraction, normal, body, fixture = self._kernel.cast(rows, starts, ends, mask)
        return Hits(
            fraction.reshape(shape),
            normal.reshape(*shape, 2),
            body.reshape(shape),
            fixture.reshape(shape),
        )

    def outlines(self, world: int) -> list[Outline]:
        """One world's shapes where they stand, the ground's first."""
        entries = self._scene._entries
        found = self._kernel.outlines(whole_number("world", world, 0, len(self) - 1))
        return [Outline(entries[i].body, entries[i].part, *shape) for i, *shape in found]

    def apply_force(
        self,
        body: Parts,
        force: ArrayLike,
        at: ArrayLike | None = None,
        wake: bool = True,
        which: Which = None,
    ) -> None:
        """For the next step, `at` a point of the world or else at the center of mass."""
        self._change("force", body, _BODY, which, ("force", force, 2), ("at", at, 2), wake)

    def apply_impulse(
        self,
        body: Parts,
        impulse: ArrayLike,
        at: ArrayLike | None = None,
        wake: bool = True,
        which: Which = None,
    ) -> None:
        self._change("impulse", body, _BODY, which, ("impulse", impulse, 2), ("at", at, 2), wake)

    def apply_torque(
        self, body: Parts, torque: ArrayLike, wake: bool = True, which: Which = None
    ) -> None:
        self._change("torque", body, _BODY, which, ("torque", torque, 1), wake=wake)

    def apply_angular_impulse(
        self, body: Parts, impulse: ArrayLike, wake: bool = True, which: Which = None
    ) -> None:
        self._change("angular_impulse", body, _BODY, which, ("impulse", impulse, 1), wake=wake)

    def set_motor(
        self,
        joint: Parts,
        speed: ArrayLike | None = None,
        strength: ArrayLike | None = None,
        which: Which = None,
    ) -> None:
        """Set a hinge's or a slider's motor, which wakes its bodies. A strength of 0 is none."""
        self._change("motor", joint, _MOTOR, which, ("speed", speed, 1), ("strength", strength, 1))

    def set_velocity(
        self,
        body: Parts,
        velocity: ArrayLike | None = None,
        spin: ArrayLike | None = None,
        which: Which = None,
    ) -> None:
        self._change("motion", body, _BODY, which, ("velocity", velocity, 2), ("spin", spin, 1))

    def place(
        self,
        body: Parts,
        position: ArrayLike | None = None,
        angle: ArrayLike | None = None,
        which: Which = None,
    ) -> None:
        """Move a body at once, as assigning to Box2D's `transform` does."""
        self._change("place", body, _BODY, which, ("position", position, 2), ("angle", angle, 1))

    def remove(self, body: Parts, which: Which = None) -> None:
        """Box2D's `DestroyBody`, until the next reset. The contacts end in the next step's events."""
        self._kernel.remove(rows_of(which, self._everyone), self._catalog.indices(body, _BODY)[0])

    def clone_state(self, which: Which = None) -> list[bytes]:
        """A snapshot of each world."""
        return [
            envelope.seal(SNAPSHOT_FORMAT, "Worlds", None, self._kernel.save(row))
            for row in rows_of(which, self._everyone).tolist()
        ]

    def restore_state(self, states: bytes | Sequence[bytes], which: Which = None) -> None:
        """Give each world its snapshot, or all of them one. A bad one changes no world."""
        rows = rows_of(which, self._everyone).tolist()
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

    def _read(self, what: str, part: Parts, kinds: tuple[str, ...], which: Which) -> Numbers:
        indices, shape = self._catalog.indices(part, kinds)
        found = self._kernel.read(what, rows_of(which, self._everyone), indices)
        return found.reshape(
            (len(found), *shape, 2) if found.shape[2] == 2 else (len(found), *shape)
        )

    def _met(self, what: str, part: Parts, other: Parts | None, which: Which) -> Flags:
        parts, shape = self._catalog.numbers(part, _SOLID)
        others = None if other is None else self._catalog.numbers(other, _SOLID)[0]
        found = self._kernel.met(what, rows_of(which, self._everyone), parts, others)
        return found.reshape((len(found), *shape))

    def _change(
        self,
        what: str,
        part: Parts,
        kinds: tuple[str, ...],
        which: Which,
        first: tuple[str, Any, int],
        second: tuple[str, Any, int] = ("", None, 1),
        wake: bool = True,
    ) -> None:
        """`first` and `second` are an argument's name, its value, and the size of one item."""
        rows = rows_of(which, self._everyone)
        indices, shape = self._catalog.indices(part, kinds)
        if first[1] is None and (second[1] is None or second[0] == "at"):
            wanted = first[0] if second[0] in ("", "at") else f"{first[0]} or {second[0]}"
            raise TypeError(f"this needs a {wanted}")
        one, two = (
            None
            if value is None
            else spread_over(name, value, (len(rows), *shape, size)[: len(shape) + size]).reshape(
                len(rows), len(indices), size
            )
            for name, value, size in (first, second)
        )
        self._kernel.change(what, rows, indices, one, two, wake)
