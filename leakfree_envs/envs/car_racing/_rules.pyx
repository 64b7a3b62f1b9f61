# distutils: language=c++
# cython: language_level=3
"""Python's way into the task of race.hpp. See _rules.pyi."""

from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from leakfree_envs.drawing._raster cimport (
    Digits, GrayImage, NativeDigits, NativeScene, Point, copy_gray, copy_layer
)
from leakfree_envs.envs.runner._batch cimport Random, Slot, Task, World, own_task

import numpy as np

from leakfree_envs.drawing import Label, Scene
from leakfree_envs.drawing.digits import digits


cdef extern from "leakfree_envs/envs/car_racing/race.hpp" namespace "leakfree::car_racing" nogil:
    const double UNIT "leakfree::car_racing::SIZE"
    const int BELOW_SKIDS "leakfree::car_racing::Shot::BELOW_SKIDS"
    const int DARKENING "leakfree::car_racing::Photographer::DARKENING"
    const int MAX_BYTES "leakfree::car_racing::Race::MAX_OBSERVATION_BYTES"

    cdef struct Pixels:
        bint gray
        int width, height, stack, skip, max_frames

    cdef struct Segment "leakfree::car_racing::Skids::Segment":
        pass

    cdef cppclass Skids:
        vector[Segment] segments() except +

    cdef cppclass Car:
        Skids skids
        void steer(double)
        void gas(double)
        void brake(double)

    cdef cppclass Paving:
        vector[Point] points

    cdef cppclass Line:
        pass

    cdef cppclass Seam "std::array<double, 2>":
        double& operator[](size_t)

    cdef cppclass Track:
        Line centre_line
        int tiles()

    Seam seam_of(const Line&)

    cdef cppclass Road:
        Track track
        Paving paving
        vector[int32_t] polygon_of_tile

    cdef cppclass Shot:
        NativeScene scene

    cdef cppclass Race(Task):
        Race(const Pixels&, const NativeDigits&, void (*)(int, int) noexcept nogil) except +
        Car car
        Road road
        Shot* new_shot(const World&) except +
        double on_dashboard(double score)
        void randomize_colors(Random)

    Race* as_race "dynamic_cast<leakfree::car_racing::Race*>"(Task*)
    Point set_score(const NativeDigits&, double score, GrayImage&) except +


SIZE = UNIT
LAYERS_BELOW_SKIDS = BELOW_SKIDS
PICTURE_DARKENING = DARKENING
MAX_OBSERVATION_BYTES = MAX_BYTES

cdef Digits font = None  # for the score; tasks point into it


def new_task(pixels):
    global font
    cdef Digits measured = digits(42)
    if font is None:
        font = measured
    cdef Pixels options = Pixels(
        pixels.grayscale, pixels.size[1], pixels.size[0], pixels.frame_stack or 1,
        pixels.frame_skip, pixels.max_frames or 0,
    )
    return own_task(new Race(options, font.native, report_track), pixels.shape, np.uint8)


cdef void report_track(int failures, int tiles) noexcept with gil:
    for _ in range(failures):
        print("The track did not close; trying another.")
    print(f"Made a track of {tiles} tiles.")


cdef Race* race_in(Slot slot) except NULL:
    cdef Race* race = as_race(slot.task())
    if not race:
        raise TypeError(f"{slot.name} is not CarRacing")
    return race


def randomize_colors(Slot slot not None):
    slot.bit_generator  # makes one if there is none
    race_in(slot).randomize_colors(slot.env.random)


def steer(Slot slot not None, double angle):
    race_in(slot).car.steer(angle)


def gas(Slot slot not None, double pedal):
    race_in(slot).car.gas(pedal)


def brake(Slot slot not None, double pedal):
    race_in(slot).car.brake(pedal)


def observe(Slot slot not None, tuple shape):
    observation = np.empty(shape, np.uint8)
    cdef uint8_t[::1] out = observation.reshape(-1)
    cdef World world = slot.world()
    if <size_t>out.shape[0] != slot.task().observation_bytes():
        raise ValueError(f"an observation doesn't have shape {shape}")
    slot.task().observe(world, &out[0])
    return observation


def road_polygons(Slot slot not None):
    cdef Road* road = &race_in(slot).road
    points = (<char*>road.paving.points.data())[:road.paving.points.size() * sizeof(Point)]
    return np.frombuffer(points).reshape(-1, 4, 2), road.polygon_of_tile


def seam(Slot slot not None):
    cdef Track* track = &race_in(slot).road.track
    if not track.tiles():
        raise ValueError("there is no track")
    cdef Seam skews = seam_of(track.centre_line)
    return skews[0], skews[1]


def skid_segments(Slot slot not None):
    cdef vector[Segment] segments = race_in(slot).car.skids.segments()
    numbers = (<char*>segments.data())[:segments.size() * sizeof(Segment)]
    return np.frombuffer(numbers).reshape(-1, 5)


def scene(Slot slot not None):
    cdef World world = slot.world()
    cdef Shot* shot = race_in(slot).new_shot(world)
    cdef NativeScene seen = shot.scene
    try:
        layers = [copy_layer(seen.layers[index]) for index in range(seen.layer_count)]
    finally:
        del shot
    cdef GrayImage score
    cdef double shown = race_in(slot).on_dashboard(slot.read("reward"))
    cdef Point corner = set_score(font.native, shown, score)
    return Scene(
        (int(seen.window.x), int(seen.window.y)),
        (seen.background.red, seen.background.green, seen.background.blue),
        layers,
        (seen.camera.zoom, seen.camera.turn, seen.camera.shift.x, seen.camera.shift.y),
        Label(copy_gray(score), int(corner.x), int(corner.y)),
        seen.snap,
    )
