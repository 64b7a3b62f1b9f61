"""Pickles of a training's state, which go on exactly where it stood.

They differ from cloudpickle's in three ways:

- Arrays stay outside, in `arrays`.
- The next launch runs the same script, so its classes and functions are stored by name, and a
  lambda keeps its module's live globals. A copy would take those globals along, leak and all.
- What would come back as something else is refused.
"""

import contextlib
import functools
import importlib
import importlib.util
import io
import marshal
import operator
import pickle
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from types import CodeType, FunctionType
from typing import IO, Any, Protocol

import cloudpickle
import numpy as np
from gymnasium.utils import EzPickle

from leakfree_envs.processes.pickling import CACHED, SCRIPT
from leakfree_envs.processes.randomness import LIBRARIES, global_generator
from leakfree_envs.relaunching.arrays import Arrays
from leakfree_envs.relaunching.errors import CheckpointError

_LARGEST_DEFINITION = 1 << 20  # bytes. A global that is larger is the script's data, or its leak.
_LARGE_FOR_JAX = 1 << 20  # bytes


def _checkpoint_part(kind: str, *arguments: Any) -> Any:
    """Stands for `_Parts`. Its name and the kinds are a part of the stored format."""
    raise CheckpointError("this pickle is a part of a checkpoint: open that with Checkpoints")


class Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._recipe = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe


class Anchors(Protocol):
    """Objects that each launch makes for itself, and that a pickle therefore only names."""

    def name_of(self, value: object) -> Any:
        """None for any other object."""

    def find(self, name: Any) -> object: ...


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes one.

    Args:
        arrays: Takes the arrays. Without it, they are pickled in place.
        defining: The one name of the script whose class or function is stored whole.

    Attributes:
        classes: Those of the objects met, apart from Python's own containers and numbers.
        last: The last such object, which is the cause of any error.
        script_names: The script's globals that the pickle relies on.
    """

    def __init__(
        self,
        file: IO[bytes],
        arrays: Arrays | None = None,
        anchors: Anchors | None = None,
        defining: str | None = None,
    ) -> None:
        super().__init__(file, 5)
        if anchors is not None:  # it is asked about every object, which takes time
            self.persistent_id = anchors.name_of
        self.classes: set[type] = set()
        self.last: object = None
        self.script_names: set[str] = set()
        self._arrays, self._defining = arrays, defining
        self._torch, self._jax = sys.modules.get("torch"), sys.modules.get("jax")
        self._generators = {id(global_generator(library)): library for library in LIBRARIES}

    def reducer_override(self, value: Any) -> Any:
        self.last = value
        if library := self._generators.get(id(value)):
            return _checkpoint_part, ("generator", library)
        self.classes.add(type(value))
        if reason := refusal(value):
            raise CheckpointError(reason)
        if isinstance(value, np.ndarray):
            return self._reduce_array(value)
        if isinstance(value, type | FunctionType) or type(value) is CACHED:
            return self._reduce_definition(value)
        if isinstance(value, CodeType):
            return _checkpoint_part, ("code", importlib.util.MAGIC_NUMBER, marshal.dumps(value))
        if self._torch and (recipe := self._reduce_torchs(value, self._torch)):
            return recipe
        if self._jax and _is_large_and_plain(value, self._jax):  # its own recipe would copy it
            return self._jax.numpy.asarray, (np.asarray(value),)
        return NotImplemented

    def _reduce_array(self, value: np.ndarray[Any, Any]) -> Any:
        if self._arrays is None or not value.nbytes:
            return NotImplemented
        if value.dtype.hasobject:
            return _reduce_view_of_objects(value)
        if (kind := type(value)) is np.ndarray:
            return _checkpoint_part, ("array", self._arrays.add_array(value))
        recipes = ("__reduce__", "__reduce_ex__", "__setstate__")
        if all(getattr(kind, name) is getattr(np.ndarray, name) for name in recipes):
            attributes = getattr(value, "__dict__", {})
            return _checkpoint_part, ("subclass", np.asarray(value), kind, attributes)
        return NotImplemented

    def _reduce_torchs(self, value: Any, torch: Any) -> Any:
        is_typed = isinstance(value, torch.storage.TypedStorage)
        storage = value._untyped_storage if is_typed else value
        if isinstance(storage, torch.UntypedStorage) and storage.nbytes() and storage.data_ptr():
            if self._arrays is not None:
                part = Call(_checkpoint_part, "array", self._arrays.add_storage(storage))
                return _checkpoint_part, ("storage", part, value.dtype if is_typed else None)
            if storage.nbytes() > _LARGEST_DEFINITION:  # before its own recipe has copied it
                raise OverflowError
        if isinstance(value, torch.Tensor) and value.is_leaf:  # its own recipe drops these
            hooks = (value._backward_hooks, value._post_accumulate_grad_hooks)
            extras = (value.grad, *(list((some or {}).values()) for some in hooks))
            if value.grad is not None or any(hooks):
                setter = functools.partial(_checkpoint_part, "gradient")
                return *value.__reduce_ex__(5), extras, None, None, setter
        return None

    def _reduce_definition(self, value: Any) -> Any:
        if (name := _name_in_script(value)) and name != self._defining:
            self.script_names.add(name)
            return NotImplemented
        if name and type(value) is CACHED:
            decorator = Call(functools.partial(functools.lru_cache, **value.cache_parameters()))
            return operator.methodcaller("__call__", value.__wrapped__), (decorator,)
        recipe = super().reducer_override(value)
        if isinstance(value, type) or recipe is NotImplemented:
            return recipe
        module = sys.modules.get(name := value.__globals__.get("__name__", ""))
        if getattr(module, "__dict__", None) is not value.__globals__ or not _comes_back(name):
            return recipe
        make, (code, _, *arguments), (attributes, slots), *rest = recipe
        if name in SCRIPT:
            self.script_names.update(slots["__globals__"])
            name = "__main__"
        namespace = Call(vars, Call(importlib.import_module, name))
        state = attributes, {**slots, "__globals__": {}}
        return make, (code, namespace, *arguments), state, *rest


class Unpickler(pickle.Unpickler):
    """Without the anchors, each comes back as None."""

    def __init__(
        self, file: IO[bytes], script: "Script", arrays: list[Any], anchors: Anchors | None = None
    ) -> None:
        super().__init__(file)
        self._script, self._parts = script, _Parts(arrays)
        self._anchors = anchors

    def persistent_load(self, name: Any) -> object:
        return None if self._anchors is None else self._anchors.find(name)

    def find_class(self, module: str, name: str) -> Any:
        if name == _checkpoint_part.__name__:
            return self._parts
        if module in SCRIPT:
            self._script.define(name.partition(".")[0])
            module = "__main__"
        return super().find_class(module, name)


class _Parts:
    """Apart from the unpickler, whose memo holds it: a cycle would keep the state alive."""

    def __init__(self, arrays: list[Any]) -> None:
        self._arrays = arrays

    def __call__(self, kind: str, *arguments: Any) -> Any:
        part: Any = kind, *arguments
        match part:
            case "array", number:
                return self._arrays[number]
            case "generator", library:
                importlib.import_module(library)
                return global_generator(library)
            case "storage", storage, None:
                return storage
            case "storage", storage, dtype:
                typed = sys.modules["torch"].storage.TypedStorage
                return typed(wrap_storage=storage, dtype=dtype, _internal=True)
            case "gradient", tensor, (gradient, hooks, later_hooks):
                tensor.grad = gradient
                list(map(tensor.register_hook, hooks))
                return list(map(tensor.register_post_accumulate_grad_hook, later_hooks))
            case "view of objects", base, start, shape, strides:
                return np.lib.stride_tricks.as_strided(base.ravel("K")[start:], shape, strides)
            case "subclass", plain, cls, attributes:
                getattr(value := plain.view(cls), "__dict__", {}).update(attributes)
                return value
            case "code", importlib.util.MAGIC_NUMBER, code:
                return marshal.loads(code)
        raise CheckpointError("it holds a function that another version of Python has compiled")


class Script:
    """What a state needs of its script, for a program that lacks it, such as a notebook."""

    def __init__(self, definitions: dict[str, bytes]) -> None:
        self._unused = dict(definitions)

    @staticmethod
    def definitions(names: set[str]) -> dict[str, bytes]:
        """A pickle of each of these globals, and of those that they use, if it can be made."""
        found, wanted = {}, set(names)
        tried: set[str] = set()
        while wanted := wanted - tried:
            tried.add(name := min(wanted))
            pickler = Pickler(file := _SmallFile(), defining=name)
            with contextlib.suppress(Exception):
                pickler.dump(vars(sys.modules["__main__"])[name])
                found[name] = file.getvalue()
                wanted |= pickler.script_names
        return found

    def define(self, name: str) -> None:
        """Give it to the running script as an import would, unless that has its own."""
        namespace = vars(sys.modules["__main__"])
        if name not in namespace and (pickled := self._unused.pop(name, None)):
            namespace[name] = Unpickler(io.BytesIO(pickled), self, []).load()
        if name not in namespace:
            raise CheckpointError(f"it needs {name} of the script that saved it: define that first")

    def define_the_rest(self) -> None:
        for name in list(self._unused):
            with contextlib.suppress(Exception):  # only a function that uses it will miss it
                self.define(name)


class _SmallFile(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _LARGEST_DEFINITION:
            raise OverflowError
        return super().write(data)


def refusal(value: object) -> str | None:
    """Why its pickle would come back as something else, if it would."""
    if isinstance(value, np.memmap) and value.filename:
        return "it is a mapped file, which would come back as a copy. Keep its path instead"
    if isinstance(value, Connection):
        return "it is a connection to another process"
    if isinstance(value, EzPickle):
        has_own_recipe = value.__class__.__setstate__ is not EzPickle.__setstate__
        if not getattr(value.__class__, "_pickles_its_episode", has_own_recipe):
            return (
                "its pickle holds only its arguments, and neither its episode nor its generator."
                " Use a LeakFreeBatch/ id, or leave the env out and make it anew after load()"
            )
    return None


def _reduce_view_of_objects(value: np.ndarray[Any, Any]) -> Any:
    base = value.base
    if type(value) is type(base) is np.ndarray and base.dtype == value.dtype and base.flags.forc:
        start = (value.ctypes.data - base.ctypes.data) // value.itemsize
        return _checkpoint_part, ("view of objects", base, start, value.shape, value.strides)
    return NotImplemented


def _name_in_script(value: Any) -> str | None:
    """The global under which a class or a function of the script is found."""
    if getattr(value, "__module__", None) not in SCRIPT:
        return None
    found: Any = sys.modules.get(value.__module__)
    for step in (steps := value.__qualname__.split(".")):
        found = getattr(found, step, None)
    return str(steps[0]) if found is value else None


def _comes_back(module: str) -> bool:
    """Whether the next launch has a module of this name."""
    by_value = cloudpickle.list_registry_pickle_by_value()
    return module in SCRIPT or (bool(sys.modules[module].__spec__) and module not in by_value)


def _is_large_and_plain(value: Any, jax: Any) -> bool:
    """Whether it is a large array of JAX's that `asarray` gives back as it is."""
    return (
        isinstance(value, jax.Array)
        and isinstance(value.dtype, np.dtype)
        and value.nbytes >= _LARGE_FOR_JAX
        and not (value.weak_type or value.committed)
    )
