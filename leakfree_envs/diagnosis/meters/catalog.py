"""The meters, most exact first, and what counts as growth on each."""

import dataclasses

from leakfree_envs.units import format_size

Reading = dict[str, int]

# malloc's smallest chunk is 32 B, so a slope under half that loses nothing on every operation.
FLAT_BYTES = 16


@dataclasses.dataclass(frozen=True)
class Scale:
    """What counts as growth on one meter.

    Attributes:
        floor: Total growth below this is the meter's grain, and never a leak.
        tolerance: Steady growth above the floor is a leak if its slope is at least this,
        material: or if it adds up to this. Unsteady growth below this is ignored.
    """

    floor: float
    tolerance: float
    material: float


_HEAP = Scale(floor=4096, tolerance=FLAT_BYTES, material=128 * 1024)
# The kernel counts pages, and allocators ask it for up to a megabyte at a time.
_PAGES = Scale(floor=2 * 2**20, tolerance=FLAT_BYTES, material=4 * 2**20)
# Where no count of a heap can be read, its pages are followed one by one.
SINGLE_PAGES = Scale(floor=48 * 1024, tolerance=FLAT_BYTES, material=2**20)
_GPU_PAGES = Scale(floor=8 * 2**20, tolerance=FLAT_BYTES, material=32 * 2**20)  # of 2 MiB each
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
    "python_heap": Meter("Python's own heap", _HEAP),
    "mapped": Meter("mapped memory", _PAGES),
    "rss": Meter("resident memory", _PAGES),
    "child_rss": Meter("the memory of child processes", _PAGES),
    "child_mapped": Meter("the mapped memory of child processes", _PAGES),
    "unmapped": Meter("shared memory that is in no mapping", SINGLE_PAGES),
    "gpu": Meter("GPU memory", _GPU_PAGES),
    "processes": Meter("child processes", _HANDLES, "processes"),
    "threads": Meter("threads", _HANDLES, "threads"),
    "descriptors": Meter("file descriptors", _HANDLES, "descriptors"),
    "child_threads": Meter("the threads of child processes", _HANDLES, "threads"),
    "child_descriptors": Meter("the file descriptors of child processes", _HANDLES, "descriptors"),
    "python_objects": Meter("Python objects", _OBJECTS, "objects"),
    "pooled": Meter("objects on loan from pools", _MANY_HANDLES, "objects"),
    "mappings": Meter("memory mappings", _MANY_HANDLES, "mappings"),
    "child_mappings": Meter("the memory mappings of child processes", _MANY_HANDLES, "mappings"),
}
# Only some interpreters and machines have anything for these to read.
OPTIONAL = ("python_heap", "gpu")
# Sampled too, to tell where resident memory grows.
DETAILS = ("private", "in_reserves", "child_private", "child_in_reserves")
