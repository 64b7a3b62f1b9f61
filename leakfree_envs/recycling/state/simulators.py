"""The kinds of native object whose simulators can save and load them."""

import functools
import pickle
import statistics
import sys
from typing import Any

import gymnasium as gym
import numpy as np

from leakfree_envs.recycling.state.containers import List
from leakfree_envs.recycling.state.kind import Kind, MakeParts, Parts, Taken, attributes_of

_FRAMES_TO_UNSTICK = 20


class OurEnv(Kind):
    """One of this package's, which says what of it is native, and hands over its settings."""

    is_native, is_pinned, is_lent = True, True, False

    def take(self, value: Any) -> Taken:
        stored = attributes_of(value) or {}
        kept = {name: stored[name] for name in stored if name not in value._of_this_process}
        settings = value._native_settings() if hasattr(value, "_native_settings") else {}
        return type(value), kept, list(settings.values()), tuple(settings)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        if payload:
            own._set_native_settings(dict(zip(payload, parts, strict=True)))


class StandIn(Kind):
    """Gymnasium's env under `--replace`. Our env has its state, and its `__dict__` wakes it."""

    is_native, is_pinned, is_lent = True, True, False

    def take(self, value: Any) -> Taken:
        stored = dict(_stored_by(value))
        replacement = stored.pop("_replacement")
        return None, stored, [replacement.ours], replacement.generator_is_shared

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        own._replacement.generator_is_shared |= payload

    def assign(self, own: Any, name: str, value: Any) -> None:
        _stored_by(own)[name] = value

    def remove(self, own: Any, name: str) -> None:
        del _stored_by(own)[name]


_stored_by = vars(gym.Env)["__dict__"].__get__


class EnvsList(List):
    """One of our envs' read-only lists. It is its holder's own by the next episode."""

    def take(self, value: Any) -> Taken:
        return None, None, list.copy(value), None


class Mujoco(Kind):
    is_pinned = True

    def shows_through(self, value: Any) -> bool:
        cls: type = type(value)
        fields = (getattr(value, name) for name, _ in _fields(cls))
        views = (each for each in fields if type(each) is np.ndarray and each.size)
        counts = [sys.getrefcount(each) for each in views]
        return max(counts) > statistics.mode(counts)


class MujocoModel(Mujoco):
    def take(self, value: Any) -> Taken:
        return None, None, (), (value.nbuffer, pickle.dumps(value))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return pickle.loads(payload[1])

    def fits(self, own: Any, payload: Any) -> bool:
        return bool(own.nbuffer == payload[0])

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        if pickle.dumps(own) != payload[1]:
            _copy_fields(own, pickle.loads(payload[1]))


class MujocoData(Mujoco):
    def take(self, value: Any) -> Taken:
        if not hasattr(value, "model"):  # before MuJoCo 3.3
            return self.take_to_lend(value)
        mujoco = sys.modules["mujoco"]
        everything = mujoco.mjtState.mjSTATE_INTEGRATION
        state = np.empty(mujoco.mj_stateSize(value.model, everything))
        mujoco.mj_getState(value.model, value, state, everything)
        return None, None, [value.model], (value.nbuffer, state.tolist())

    def take_to_lend(self, value: Any) -> Taken:
        return None, None, (), (value.nbuffer, pickle.dumps(value))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        if isinstance(payload[1], bytes):
            return pickle.loads(payload[1])
        return parts() and sys.modules["mujoco"].MjData(parts()[0])

    def fits(self, own: Any, payload: Any) -> bool:
        return bool(own.nbuffer == payload[0])

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        mujoco, saved = sys.modules["mujoco"], payload[1]
        if isinstance(saved, list):
            arguments = own.model, own, np.array(saved), mujoco.mjtState.mjSTATE_INTEGRATION
            mujoco.mj_setState(*arguments)
            mujoco.mj_forward(own.model, own)  # for positions and contacts, but it moves the solver
            mujoco.mj_setState(*arguments)
        elif hasattr(own, "model"):
            mujoco.mj_copyData(own, own.model, pickle.loads(saved))
        else:
            _copy_fields(own, pickle.loads(saved))


class Atari(Kind):
    """The emulator, with the generator of its sticky actions. A lost life doesn't reset it.

    Its state lacks the last action, which the next frame may repeat. So that frame is played
    too, and the new worker finds an action that leads there. Playing it changes the screen, and
    so is left until just before a reset.
    """

    is_native, is_pinned, is_lent = True, True, False
    may_play = is_sticky = False

    def take(self, value: Any) -> Taken:
        if not value.getString("rom_file"):  # without a game, asking for its state crashes
            return None, None, (), None
        state, next_state = _state_of(value), None
        if value.getFloat("repeat_action_probability") and value.getInt("frame_skip") == 1:
            Atari.is_sticky = True
            next_state = _after_a_frame(value, state) if self.may_play else None
        return None, None, (), (next_state, state)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        if payload is None or not own.getString("rom_file"):
            return
        next_state, state = payload
        for action in own.getLegalActionSet() if next_state else ():
            own.restoreState(pickle.loads(state))
            for _ in range(_FRAMES_TO_UNSTICK):
                own.act(action)
            if _after_a_frame(own, state) == next_state:
                break
        own.restoreState(pickle.loads(state))


def _state_of(emulator: Any) -> bytes:
    return pickle.dumps(emulator.cloneState(include_rng=True))


def _after_a_frame(emulator: Any, state: bytes) -> bytes:
    emulator.restoreState(pickle.loads(state))
    emulator.act(0)
    after = _state_of(emulator)
    emulator.restoreState(pickle.loads(state))
    return after


SIMULATORS = {
    ("leakfree_envs", "StandIn"): "StandIn",
    ("leakfree_envs", "FrozenList"): "EnvsList",
    ("leakfree_envs", "View"): "Opaque",
    ("mujoco", "MjModel"): "MujocoModel",
    ("mujoco", "MjData"): "MujocoData",
    ("ale_py", "ALEInterface"): "Atari",
}


def _copy_fields(target: Any, source: Any) -> None:
    cls: type = type(source)
    for name, is_settable in _fields(cls):
        value, own = getattr(source, name), getattr(target, name)
        if isinstance(value, np.ndarray):
            if own.flags.writeable and own.shape == value.shape:
                own[...] = value
        elif isinstance(value, int | float):
            if is_settable:
                setattr(target, name, value)
        elif type(value).__name__.startswith(("MjOption", "MjStatistic", "MjVisual", *_VISUALS)):
            _copy_fields(own, value)


_VISUALS = ("Global", "Headlight", "Map", "Quality", "Rgba", "Scale")


@functools.cache
def _fields(cls: type) -> list[tuple[str, bool]]:
    members = vars(cls).items()
    return [(n, m.fset is not None) for n, m in members if isinstance(m, property) and n[0] != "_"]
