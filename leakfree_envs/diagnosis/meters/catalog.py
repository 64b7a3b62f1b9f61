"""The meters, most exact first, and what counts as growth on each."""

import dataclasses
import math

from leakfree_envs.units import format_size

Reading = dict[str, int]


@dataclasses.dataclass(frozen=True)
class Scale:
    """What counts as growth on one meter.

    Attributes:
        grain: Less than this in all is the meter's own unrest.
        material: Less than this may be a few one-off steps.
        is_coarse: A clean process gains up to a grain at any time, as its allocator takes arenas.
    """

    grain: float
    material: float
    is_coarse: bool = False

    @property
    def is_free(self) -> bool:
        """Addresses cost nothing, so those that stop growing are not worth a word."""
        return self.material == math.inf


_HEAP = Scale(grain=4096, material=128 * 1024)
# The kernel counts pages, and allocators ask it for up to a megabyte at a time.
PAGES = Scale(grain=2 * 2**20, material=4 * 2**20, is_coarse=True)
# Where no count of a heap can be read, its pages are followed one by one.
SINGLE_PAGES = Scale(grain=48 * 1024, material=2**20)
# Threads reserve stacks and arenas now and then, in steps of any size that cost no memory.
_ADDRESSES = Scale(grain=PAGES.grain, material=math.inf, is_coarse=True)
# Outside the heap that malloc extends, a clean process seldom maps a page at all.
OWN_MAPPINGS = Scale(grain=16 * 1024, material=math.inf)
_FILE_PAGES = Scale(OWN_MAPPINGS.grain, SINGLE_PAGES.material)  # a file's size is exact
_GPU_PAGES = Scale(grain=8 * 2**20, material=32 * 2**20)  # of 2 MiB each
_OBJECTS = Scale(grain=256, material=8192)
_HANDLES = Scale(grain=1, material=32)
_MANY_HANDLES = Scale(grain=32, material=256)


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
    "mapped": Meter("mapped memory", _ADDRESSES),
    "rss": Meter("resident memory", PAGES),
    "child_rss": Meter("the memory of child processes", PAGES),
    "child_mapped": Meter("the mapped memory of child processes", _ADDRESSES),
    "unmapped": Meter("shared memory that is in no mapping", _FILE_PAGES),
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
# What a plain loop leaves dead. `verdict/dead.py` makes their series.
DEAD = {
    "garbage": Meter("garbage in reference cycles", Scale(grain=1e6, material=16e6)),
    "garbage_descriptors": Meter(
        "garbage in reference cycles", Scale(grain=4, material=32), "descriptors"
    ),
    "freed": Meter("freed memory that malloc keeps", Scale(grain=32e6, material=128e6)),
}
ALL_METERS = DEAD | METERS
# Only some interpreters and machines have anything for these to read.
OPTIONAL = ("python_heap", "gpu")
# Sampled too, to tell where resident memory grows.
DETAILS = (
    "off_heap",
    "private",
    "in_reserves",
    "child_private",
    "child_in_reserves",
    "child_freed",
)
