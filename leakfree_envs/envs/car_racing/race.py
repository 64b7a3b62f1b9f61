"""One episode's world: the car on the road, and which tiles it has reached."""

import math

import numpy as np

from leakfree_envs.engines.box2d import fixture_maker, new_world
from leakfree_envs.engines.box2d.worlds import ContactListener
from leakfree_envs.envs.box2d_env import POSITION_ITERATIONS, TIME_STEP, VELOCITY_ITERATIONS
from leakfree_envs.envs.car_racing._tyre import roll_wheels
from leakfree_envs.envs.car_racing.car import Car
from leakfree_envs.envs.car_racing.scenery import Scenery
from leakfree_envs.envs.car_racing.track import Track
from leakfree_envs.pooling import Scope

# Half of this is always laid around the car. A tile reaches 9 m from its point on the centre
# line, and the car 4 m from its own, so none is touched before it is there.
_LAYING_RADIUS = 30.0


class Race:
    def __init__(self, scope: Scope, track: Track, scenery: Scenery) -> None:
        self.scenery = scenery
        self.world = new_world(scope, gravity=(0.0, 0.0))
        self._track = track
        self._road = self.world.CreateStaticBody()  # sensors push nothing, so they can share one
        self._tile_of_fixture: dict[int, int] = {}
        self._unlaid = np.ones(len(track.tiles), dtype=bool)
        self._laid_around = (math.inf, math.inf)
        self.car = Car(self.world, *track.centre_line[0, 1:].tolist())
        self._visited = [False] * len(track.tiles)
        self._newly_visited: list[int] = []
        self.world.contactListener = ContactListener(self._on_contact)

    def advance(self, controls: tuple[float, float, float] | None) -> list[int]:
        """Simulate one step, and return the tiles that a wheel touched for the first time."""
        self._newly_visited = []
        here = self.car.motion.position
        if math.dist(here, self._laid_around) > _LAYING_RADIUS / 2:
            self._lay_tiles_around(here)
        roll_wheels(self.car.wheels, controls)
        self.world.Step(TIME_STEP, VELOCITY_ITERATIONS, POSITION_ITERATIONS)
        self._newly_visited.sort(reverse=True)  # the order in which a new stock env scores them
        return self._newly_visited

    def _lay_tiles_around(self, here: tuple[float, float]) -> None:
        """Give Box2D the tiles near the car. Laying them all at once would be most of a reset."""
        self._laid_around = here
        distances = np.hypot(*(self._track.centre_line[:, 2:] - here).T)
        tiles = np.flatnonzero(self._unlaid & (distances < _LAYING_RADIUS))
        self._unlaid[tiles] = False
        with fixture_maker(isSensor=True) as make:
            for tile in tiles.tolist():
                fixture = make.polygon(self._road, self._track.tiles[tile].tolist())
                self._tile_of_fixture[hash(fixture)] = tile

    def _on_contact(self, fixture: int, other: int, began: bool) -> None:
        if fixture not in self._tile_of_fixture:
            fixture, other = other, fixture
        tile = self._tile_of_fixture[fixture]
        wheel = self.car.wheel_of_fixture.get(other)
        if began and not self._visited[tile]:
            self.scenery.wear(tile)  # the hull wears a tile too, but earns nothing
            if wheel is not None:
                self._visited[tile] = True
                self._newly_visited.append(tile)
        if wheel is not None:
            (wheel.tiles.add if began else wheel.tiles.discard)(tile)
