from Box2D import b2Body

class Motion:
    """A body's current state, which kernels read with no call at all. Valid while the body is."""

    def __init__(self, body: b2Body) -> None: ...
    @property
    def position(self) -> tuple[float, float]: ...
    @property
    def angle(self) -> float: ...
