"""Bytes that a dropped Chrono vehicle leaves behind. Run: python patches/chrono/reproduce.py"""

import sys
from pathlib import Path

import pychrono.vehicle as vehicles

sys.path.append(str(Path(__file__).parents[1]))
from meter import report, restart_with_an_exact_heap


def build_and_drop(tire_type):
    gator = vehicles.Gator()
    gator.SetTireType(tire_type)
    gator.Initialize()


if __name__ == "__main__":
    restart_with_an_exact_heap()
    vehicles.SetDataPath(f"{sys.prefix}/share/chrono/data/vehicle/")
    report("TMeasy tires", "Gator", lambda: build_and_drop(vehicles.TireModelType_TMEASY), 10)
    report("mesh tires", "Gator", lambda: build_and_drop(vehicles.TireModelType_RIGID_MESH), 1)
