"""Chrono: each wheel and its tire hold shared pointers to each other, so neither is ever freed.

They keep the spindle and every mesh on it as well. `SetTire(None)` raises, so when a vehicle is
dropped we point its wheels at one spare tire that belongs to no wheel.
"""

import functools
import sys
from types import ModuleType
from typing import Any

from leakfree_envs.fixes.fix import Edits, Fix, require

_MODULE = "pychrono.vehicle"


def _mend(edits: Edits) -> None:
    chrono = sys.modules[_MODULE]
    require(chrono, "ChWheeledVehicle", "ChWheeledTrailer", "ChAxle", "ChWheel")
    require(chrono, "HMMWV_Wheel", "HMMWV_RigidTire")
    require(chrono.ChWheeledVehicle, "GetAxles")
    require(chrono.ChWheeledTrailer, "GetAxles")
    require(chrono.ChAxle, "GetWheels")
    require(chrono.ChWheel, "GetTire", "SetTire")
    classes: dict[str, Any] = {n: c for n, c in vars(chrono).items() if isinstance(c, type)}
    for name, owner in classes.items():
        # The abstract Ch* classes are left out: their proxies are views of another's vehicle.
        if name.startswith("Ch"):
            continue
        is_vehicle = issubclass(owner, (chrono.ChWheeledVehicle, chrono.ChWheeledTrailer))
        is_model = hasattr(owner, "GetVehicle") and hasattr(owner, "Initialize")
        if is_vehicle or is_model:
            edits.set(owner, "Initialize", _noting_wheels(chrono, owner.Initialize, is_vehicle))


def _noting_wheels(chrono: ModuleType, stock_initialize: Any, is_vehicle: bool) -> Any:
    # Until Initialize has returned, a model such as Gator has a null vehicle.
    @functools.wraps(stock_initialize)
    def initialize(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = stock_initialize(self, *args, **kwargs)
        vehicle = self if is_vehicle else self.GetVehicle()
        if hasattr(vehicle, "GetAxles"):  # a tracked one has no tires
            wheels = [wheel for axle in vehicle.GetAxles() for wheel in axle.GetWheels()]
            remover = _TireRemover(wheels, _spare_tire(chrono), self.this)
            vars(self).setdefault("_leakfree_tire_removers", []).append(remover)
        return result

    return initialize


@functools.cache
def _spare_tire(chrono: ModuleType) -> Any:
    # Each SetTire of a derived tire leaks SWIG's upcast, so have a wheel upcast it once.
    wheel = chrono.HMMWV_Wheel("spare")
    wheel.SetTire(chrono.HMMWV_RigidTire("spare"))
    return wheel.GetTire()


class _TireRemover:
    """Lives in a vehicle's attributes, and keeps the native vehicle until its tires are off."""

    def __init__(self, wheels: list[Any], spare: Any, vehicle_pointer: object) -> None:
        self._wheels = wheels
        self._spare = spare
        self._vehicle_pointer = vehicle_pointer

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        while self._wheels and not is_finalizing():
            self._wheels.pop().SetTire(self._spare)


# conda's builds carry no metadata, so there the calls above are the whole check.
FIX = Fix(versions={"pychrono": ("7", "8", "9", "10")}, mends={_MODULE: _mend})
