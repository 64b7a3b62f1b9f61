"""The meters, most exact first, and what counts as growth on each."""

import dataclasses

from leakfree_envs.soaking.trend import Scale
from leakfree_envs.units import format_size

Reading = dict[str, int]

# malloc's smallest chunk is 32 B, so a slope under half that loses nothing on every operation.
FLAT_BYTES = 16

_HEAP = Scale(floor=4096, tolerance=FLAT_BYTES, material=128 * 1024)
# The kernel counts pages, and allocators ask it for up to a megabyte at a time.
_PAGES = Scale(floor=2 * 2**20, tolerance=FLAT_BYTES, material=4 * 2**20)
_OBJECTS = Scale(floor=256, tolerance=0.5, material=8192)
_HANDLES = Scale(floor=2, tolerance=0, material=4)
_MANY_HANDLES = Scale(floor=32, tolerance=0, material=256)


@dataclasses.dataclass(frozen=True)
class Meter:
    """`resource` says what grows. `unit` is what the meter counts, or empty for bytes."""

    resource: str
    scale: Scale
    unit: str = ""

    def format(self, amount: float) -> str:
        if not self.unit:
            return format_size(amount)
        number = f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.2g}"
        singular = self.unit.removesuffix("es" if self.unit.endswith("sses") else "s")
        return f"{number} {singular if number == '1' else self.unit}"


METERS = {
    "heap": Meter("the malloc heap", _HEAP),
    "mapped": Meter("mapped memory", _PAGES),
    "rss": Meter("resident memory", _PAGES),
    "child_rss": Meter("the memory of child processes", _PAGES),
    "child_mapped": Meter("the mapped memory of child processes", _PAGES),
    "processes": Meter("child processes", _HANDLES, "processes"),
    "threads": Meter("threads", _HANDLES, "threads"),
    "descriptors": Meter("file descriptors", _HANDLES, "descriptors"),
    "python_objects": Meter("Python objects", _OBJECTS, "objects"),
    "pooled": Meter("objects on loan from pools", _MANY_HANDLES, "objects"),
    "mappings": Meter("memory mappings", _MANY_HANDLES, "mappings"),
}
