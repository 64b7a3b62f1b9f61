"""The car's dimensions, for both its bodies and its picture."""

SIZE = 0.02  # metres per unit below

_HULL_UNITS = [
    [(-60, 130), (60, 130), (60, 110), (-60, 110)],
    [(-15, 120), (15, 120), (20, 20), (-20, 20)],
    [(25, 20), (50, -10), (50, -40), (20, -90), (-20, -90), (-50, -40), (-50, -10), (-25, 20)],
    [(-50, -120), (50, -120), (50, -90), (-50, -90)],
]
HULL_PARTS = [[(x * SIZE, y * SIZE) for x, y in part] for part in _HULL_UNITS]
WHEEL_RADIUS = 27 * SIZE
WHEEL_HALF_WIDTH = 14 * SIZE
WHEEL_OUTLINE = [
    (x * WHEEL_HALF_WIDTH, y * WHEEL_RADIUS) for x, y in ((-1, 1), (1, 1), (1, -1), (-1, -1))
]
AXLES = [(x * SIZE, y * SIZE) for x, y in ((-55, 80), (55, 80), (-55, -82), (55, -82))]
