"""Drives engine.h from Python, as a kernel would."""

import ctypes
from ctypes import POINTER, Structure, c_char_p, c_float, c_int, c_size_t, c_void_p

from leakfree_envs.engines.batch import _engine

SOUND, BAD_LAYOUT, NO_MEMORY, DIVERGED, CROWDED = range(5)


def struct(name, /, **kinds):
    """A C struct from runs of fields: `x_y=c_float` would be one field, `x__y=c_float` is two."""
    fields = [(field, kind) for run, kind in kinds.items() for field in run.split("__")]
    return type(name, (Structure,), {"_fields_": fields})


Vec = struct("Vec", x__y=c_float)
Body = struct(
    "Body",
    position=Vec,
    sin__cos=c_float,
    velocity=Vec,
    spin__angle=c_float,
    center__local_center=Vec,
    mass__central_inertia__inverse_mass__inverse_inertia__linear_damping__angular_damping=c_float,
    force=Vec,
    torque__rest_time=c_float,
    awake=c_int,
)
Fixture = struct("Fixture", body=c_int, density__friction=c_float)
Joint = struct(
    "Joint",
    body_a__body_b=c_int,
    anchor_a__anchor_b=Vec,
    reference_angle__lower_angle__upper_angle__motor_speed__max_motor_torque=c_float,
)
Event = struct("Event", body__fixture__ground__began=c_int)
State = struct(
    "State",
    gravity=Vec,
    time_step=c_float,
    fault__body_count__fixture_count__joint_count__ground_count__event_count=c_int,
    events=POINTER(Event),
    bodies=Body * 6,
    joints=Joint * 5,
    fixtures=Fixture * 10,
)


def function(result, *arguments):
    return ctypes.CFUNCTYPE(result, *arguments)


def on_world(*arguments, gives=None):
    return function(gives, c_void_p, *arguments)


Table = struct(
    "Table",
    create_world__create_scratch=function(c_void_p),
    destroy_world__destroy_scratch=on_world(),
    clear=on_world(Vec, c_float),
    add_ground_body=on_world(),
    add_edge=on_world(Vec, Vec, c_float),
    add_ground_polygon=on_world(POINTER(Vec), c_int, c_float, c_int),
    add_body=on_world(Vec, c_float),
    add_polygon=on_world(POINTER(Vec), c_int, c_float, c_float),
    add_box=on_world(Vec, c_float, c_float),
    add_joint=on_world(POINTER(Joint)),
    apply_force=on_world(c_int, Vec, Vec, c_int),
    apply_force_to_center=on_world(c_int, Vec, c_int),
    apply_torque=on_world(c_int, c_float, c_int),
    apply_linear_impulse=on_world(c_int, Vec, Vec, c_int),
    apply_angular_impulse=on_world(c_int, c_float, c_int),
    set_motor=on_world(c_int, c_float, c_float),
    set_transform=on_world(c_int, Vec, c_float),
    set_velocity=on_world(c_int, Vec),
    set_spin=on_world(c_int, c_float),
    set_awake=on_world(c_int, c_int),
    reset_mass=on_world(c_int, gives=c_int),
    ground_friction=on_world(c_int, gives=c_float),
    set_ground_friction=on_world(c_int, c_float),
    step=function(None, POINTER(c_void_p), c_size_t, c_void_p),
    save=on_world(c_char_p, c_size_t, gives=c_size_t),
    load=on_world(c_char_p, c_size_t, gives=c_char_p),
)
TABLE = Table.from_address(_engine.table_address())
SCRATCH = TABLE.create_scratch()


class World:
    """Has the table's functions as methods. A tuple is a vector, and a list is corners."""

    def __init__(self):
        self.address = TABLE.create_world()
        self.state = State.from_address(self.address)

    def __del__(self, destroy=TABLE.destroy_world):
        destroy(self.address)

    def __getattr__(self, name):
        def call(*arguments):
            flat = []
            for value in arguments:
                if isinstance(value, list):
                    flat += [(Vec * len(value))(*value), len(value)]
                else:
                    flat.append(Vec(*value) if isinstance(value, tuple) else value)
            return getattr(TABLE, name)(self.address, *flat)

        return call

    def save(self):
        buffer = ctypes.create_string_buffer(TABLE.save(self.address, None, 0))
        TABLE.save(self.address, buffer, len(buffer))
        return buffer.raw

    def load(self, saved):
        return TABLE.load(self.address, saved, len(saved))


def step(worlds):
    TABLE.step((c_void_p * len(worlds))(*(w.address for w in worlds)), len(worlds), SCRATCH)
