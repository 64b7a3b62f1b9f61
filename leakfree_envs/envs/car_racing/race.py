"""One episode's world: the car on the road, and which tiles it has reached."""

from leakfree_envs.engines.box2d import fixture_maker, new_world
from leakfree_envs.engines.box2d.worlds import ContactListener
from leakfree_envs.envs.box2d_env import POSITION_ITERATIONS, TIME_STEP, VELOCITY_ITERATIONS
from leakfree_envs.envs.car_racing.car import Car
from leakfree_envs.envs.car_racing.scenery import Scenery
from leakfree_envs.envs.car_racing.track import Track
from leakfree_envs.pooling import Scope


class Race:
    def __init__(self, scope: Scope, track: Track, scenery: Scenery) -> None:
        self.scenery = scenery
        self.world = new_world(scope, gravity=(0.0, 0.0))
        road = self.world.CreateStaticBody()  # sensors push nothing, so one body can hold them all
        with fixture_maker(isSensor=True) as make:
            self._tile_of_fixture = {
                hash(make.polygon(road, corners)): tile
                for tile, corners in enumerate(track.tiles.tolist())
            }
        self.car = Car(self.world, *track.centre_line[0, 1:].tolist())
        self._wheel_of_fixture = {wheel.fixture_key: wheel for wheel in self.car.wheels}
        self._visited = [False] * len(track.tiles)
        self._newly_visited: list[int] = []
        self.world.contactListener = ContactListener(self._on_contact)

    def advance(self) -> list[int]:
        """Simulate one step, and return the tiles that a wheel touched for the first time."""
        self._newly_visited = []
        self.car.roll()
        self.world.Step(TIME_STEP, VELOCITY_ITERATIONS, POSITION_ITERATIONS)
        return self._newly_visited

    def _on_contact(self, fixture: int, other: int, began: bool) -> None:
        if fixture not in self._tile_of_fixture:
            fixture, other = other, fixture
        tile = self._tile_of_fixture[fixture]
        wheel = self._wheel_of_fixture.get(other)
        if began and not self._visited[tile]:
            self.scenery.wear(tile)  # the hull wears a tile too, but earns nothing
            if wheel is not None:
                self._visited[tile] = True
                self._newly_visited.append(tile)
        if wheel is not None:
            (wheel.tiles.add if began else wheel.tiles.discard)(tile)
