"""One checkpoint's file: a zip archive without compression, whose checksums reveal any damage.

Its members are a stored format, which docs/reference/checkpoints.md describes.
"""

import contextlib
import dataclasses
import importlib
import io
import json
import os
import pickle
import sys
import zipfile
from pathlib import Path
from typing import IO, Any

from leakfree_envs import __version__
from leakfree_envs.processes import randomness
from leakfree_envs.processes.memory import counted_memory
from leakfree_envs.relaunching import arrays
from leakfree_envs.relaunching.blame import path_to
from leakfree_envs.relaunching.errors import CheckpointError, Damaged, described
from leakfree_envs.relaunching.pickling import Anchors, Pickler, Script, Unpickler

FORMAT = 1
_ABOUT, _STATE, _ARRAYS, _INDEX = "about.json", "state.pickle", "arrays.bin", "index.pickle"
_BUFFER = 1 << 18  # bytes
_HARMLESS_FINALIZERS = ("leakfree_envs", "gymnasium.", "torch.", "_io")  # of these modules


@dataclasses.dataclass(frozen=True)
class Written:
    """What writing an archive showed.

    Attributes:
        digest: The same for the same state.
        memory: The bytes that writing took beside the state.
        has_finalizers: Whether dropping a copy of the state would run code of its classes.
    """

    digest: str
    memory: int
    has_finalizers: bool


@dataclasses.dataclass(frozen=True)
class Content:
    state: Any
    generators: dict[str, Any]
    digest: str


def write(
    file: IO[bytes], state: object, generators: dict[str, Any], anchors: Anchors | None
) -> Written:
    """Raises `OSError` for the disk, and `CheckpointError` for the state."""
    before, found = counted_memory(os.getpid()), arrays.Arrays()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_ABOUT, json.dumps({"format": FORMAT, "leakfree-envs": __version__}))
        with _writer(archive, _STATE) as member:
            _dump(state, pickler := Pickler(member, found, anchors))
        with _writer(archive, _ARRAYS) as member:
            layouts, table = found.write(member)
        script = Script.definitions(pickler.script_names)
        index = {"layouts": layouts, "table": table, "script": script, "generators": generators}
        with _writer(archive, _INDEX) as member:
            pickle.dump(index, member, 5)
        memory = max(counted_memory(os.getpid()) - before, 0)
        return Written(_digest(archive), memory, any(map(_has_finalizer, pickler.classes)))


def read(path: Path, anchors: Anchors | None) -> Content:
    """Raises `Damaged` before it has unpickled anything."""
    with path.open("rb") as file, _verified(file) as archive:
        try:
            index = pickle.loads(archive.read(_INDEX))
            with _reader(archive, _ARRAYS) as member:
                values = arrays.read(member, index["layouts"], index["table"])
            script = Script(index["script"])
            with _reader(archive, _STATE) as member:
                state = Unpickler(member, script, values, anchors).load()
        except Exception as error:
            raise CheckpointError(described(error)) from error
        script.define_the_rest()
        return Content(state, index["generators"], _digest(archive))


def generator_states() -> dict[str, Any]:
    """Those of `random`, NumPy and torch, with torch's on GPUs if it has used one."""
    used = filter(randomness.global_generator, randomness.LIBRARIES)
    states: dict[str, Any] = {library: randomness.state_of(library) for library in used}
    if "torch" in states and (cuda := sys.modules["torch"].cuda).is_initialized():
        states["cuda"] = [state.numpy().tobytes() for state in cuda.get_rng_state_all()]
    return states


def set_generators(states: dict[str, Any]) -> None:
    if "torch" in states:
        with contextlib.suppress(ModuleNotFoundError):  # and then nothing draws from it
            torch = importlib.import_module("torch")
            for device, state in enumerate(states.get("cuda", ())[: torch.cuda.device_count()]):
                torch.cuda.init()  # or a seed that is waiting for that would come after ours
                torch.cuda.set_rng_state(torch.tensor(list(state), dtype=torch.uint8), device)
    randomness.GlobalGenerators().set(states)


def _dump(state: object, pickler: Pickler) -> None:
    try:
        pickler.dump(state)
    except Exception as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):  # no fault of the state
            raise
        kind = pickler.last.__class__
        where = f"{path_to(pickler.last, state)}, a {kind.__module__}.{kind.__qualname__}"
        raise CheckpointError(f"cannot save {where}: {described(error)}") from error


def _verified(file: IO[bytes]) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file)
        version = json.loads(archive.read(_ABOUT))["format"]
        if version > FORMAT:
            raise CheckpointError(
                f"it is in format {version}, which is newer than this release reads"
                f" (format {FORMAT}): upgrade leakfree-envs"
            )
        for name in (_STATE, _ARRAYS, _INDEX):
            with archive.open(name) as member:
                while member.read(_BUFFER):
                    pass
    except (CheckpointError, MemoryError):
        raise
    except Exception as error:  # a changed byte in a header can raise almost anything
        raise Damaged(described(error)) from error
    return archive


def _writer(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    member: Any = archive.open(name, "w", force_zip64=True)
    return io.BufferedWriter(member, _BUFFER)


def _reader(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    member: Any = archive.open(name)
    return io.BufferedReader(member, _BUFFER)


def _digest(archive: zipfile.ZipFile) -> str:
    return " ".join(f"{one.CRC}/{one.file_size}" for one in map(archive.getinfo, (_STATE, _ARRAYS)))


def _has_finalizer(cls: type) -> bool:
    owner = next((base for base in cls.__mro__ if "__del__" in vars(base)), None)
    return owner is not None and not owner.__module__.startswith(_HARMLESS_FINALIZERS)
