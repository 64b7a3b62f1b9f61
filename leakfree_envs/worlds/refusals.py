"""What a scene answers when asked for something of Box2D's that it lacks or names otherwise."""

from collections.abc import Iterable, Mapping
from typing import Any

UNSUPPORTED_JOINTS = ("wheel", "rope", "pulley", "gear", "mouse", "friction", "motor")
OUR_METHODS = {
    "revolute": "hinge",
    "prismatic": "slider",
    "distance": "rod",
    "weld": "weld",
    "dynamic": "body",
    "static": "ground",
}
_UNSUPPORTED = {
    "bullet": "bullets, which are continuous collision between moving bodies",
    "kinematic": "kinematic bodies: put the body on a slider or a hinge with a strong motor",
    "type": "a type: use body() or ground(). Kinematic bodies are not supported",
    "active": 'inactive bodies: reset with {body: {"present": False}}, or call remove()',
    **dict.fromkeys(
        ("mass", "massData", "inertia", "localCenter"), "setting a mass: it follows from density"
    ),
    "userData": "userData: keep your own values in per_world() attributes",
}
_OUR_NAMES = {
    "linearVelocity": "velocity",
    "angularVelocity": "spin",
    "linearDamping": "linear_damping",
    "angularDamping": "angular_damping",
    "gravityScale": "gravity_scale",
    "fixedRotation": "fixed_rotation",
    "allowSleep": "may_sleep",
    "categoryBits": "category",
    "maskBits": "mask",
    "groupIndex": "group",
    "isSensor": "sensor",
}


def refuse_unknown(given: Mapping[str, Any], known: Iterable[str]) -> None:
    for name in given:
        if name in _UNSUPPORTED:
            raise NotImplementedError(f"a scene doesn't support {_UNSUPPORTED[name]}")
        if name in _OUR_NAMES:
            raise TypeError(f"Box2D's {name} is called {_OUR_NAMES[name]} here")
        if name not in known:
            raise TypeError(f"unknown argument {name!r}: a fixture takes {', '.join(known)}")


def missing_method(name: str) -> str:
    words = name.lower()
    for kind, ours in OUR_METHODS.items():
        if kind in words:
            return f"a scene has no {name}: use {ours}()"
    if "kinematic" in words:
        return f"a scene doesn't support {_UNSUPPORTED['kinematic']}"
    if "chain" in words or "loop" in words:
        return "a scene doesn't support chain shapes: Edges are separate edges, with no neighbours"
    for kind in UNSUPPORTED_JOINTS:
        if kind in words:
            return f"a scene doesn't support {kind} joints, only hinge, slider, rod and weld"
    return f"'Scene' object has no attribute {name!r}"
