"""`reset` and `step` as XLA's calls of handlers.hpp, with the checks that need only shapes."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from leakfree_envs.jax import _kernel
from leakfree_envs.jax.trees import EnvParams, EnvState

# On another device XLA's error has only these names to show.
_RESET, _STEP = "leakfree_envs_reset_needs_the_cpu", "leakfree_envs_step_needs_the_cpu"
jax.ffi.register_ffi_target(_RESET, _kernel.RESET, platform="cpu")
jax.ffi.register_ffi_target(_STEP, _kernel.STEP, platform="cpu")

_MOST = np.iinfo(np.int32).max


@dataclasses.dataclass(frozen=True)
class Signature:
    """What tracing needs to know of an env. Equal ones share their compiled programs."""

    kind: int
    state: jax.ShapeDtypeStruct
    observation: jax.ShapeDtypeStruct
    action_shape: tuple[int, ...]  # which is () for a discrete one
    physics: tuple[tuple[str, float], ...]  # as the env was made, in the task's order
    flag: str | None  # the task's own key in `info`


@functools.partial(jax.jit, static_argnums=0)
def reset(signature: Signature, key: Any, params: EnvParams) -> tuple[jax.Array, EnvState]:
    results = [signature.state, signature.observation]
    data, observation = _call(_RESET, signature, results, params, _seed(key))
    return observation, EnvState(data)


@functools.partial(jax.jit, static_argnums=0)
def step(
    signature: Signature, state: EnvState, action: Any, params: EnvParams
) -> tuple[jax.Array, EnvState, jax.Array, dict[str, jax.Array]]:
    number, flag = (jax.ShapeDtypeStruct((), jnp.result_type(each)) for each in (float, bool))
    results = [signature.state, *[signature.observation] * 2, number, *[flag] * 3]
    operands = [
        _data(signature, state),
        _whole("max_steps_in_episode", _checked_params(params).max_steps_in_episode),
        _action(signature, action),
    ]
    data, observation, last, reward, terminated, truncated, own_flag = _call(
        _STEP, signature, results, params, *operands, input_output_aliases={1: 0}
    )
    info = {
        "terminated": terminated,
        "truncated": truncated,
        "discount": jnp.logical_not(terminated).astype(reward.dtype),
        # Here and not in the handler, so that it costs nothing where it isn't used.
        "final_observation": jnp.where(terminated | truncated, last, observation),
    }
    if signature.flag is not None:
        info[signature.flag] = own_flag
    return observation, EnvState(data), reward, info


def _call(
    name: str, signature: Signature, results: Any, params: EnvParams, *operands: Any, **more: Any
) -> Any:
    call: Any = jax.ffi.ffi_call(name, results, vmap_method="broadcast_all", **more)
    return call(
        *jax.lax.stop_gradient((_physics(signature, params), *operands)),
        kind=np.array([signature.kind], np.uint64),
        made=np.array([value for _, value in signature.physics], np.float64),
    )


def _checked_params(params: Any) -> EnvParams:
    if not isinstance(params, EnvParams):
        raise TypeError(f"params must be the EnvParams from make(), not {type(params).__name__}")
    return params


def _physics(signature: Signature, params: EnvParams) -> jax.Array:
    given, names = _checked_params(params).physics, [name for name, _ in signature.physics]
    if given.keys() != set(names):
        raise ValueError(
            f"params.physics is not this env's: they differ in {sorted(given.keys() ^ set(names))}"
        )
    return jnp.stack([_of_shape(name, given[name], ()).astype(float) for name in names])


def _seed(key: Any) -> jax.Array:
    key = jnp.asarray(key)
    is_typed = jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    words = jax.random.key_data(key) if is_typed else key
    if words.dtype != jnp.uint32 or words.shape not in ((2,), (4,)):
        raise TypeError(
            f"key must be one key, such as jax.random.PRNGKey(0), not {key.dtype} of shape "
            f"{key.shape}. For many envs, use jax.vmap"
        )
    return words[:2]


def _data(signature: Signature, state: Any) -> jax.Array:
    if not isinstance(state, EnvState):
        raise TypeError(
            f"state must be the EnvState from reset or step, not {type(state).__name__}"
        )
    data, wanted = jnp.asarray(state.data), signature.state
    if data.shape[-1:] != wanted.shape or data.dtype != wanted.dtype:
        raise ValueError(
            f"this state is not this env's: its data is {data.dtype} of shape {data.shape}, "
            f"not {wanted.dtype} of shape {wanted.shape}"
        )
    return _of_shape("a state's data", data, wanted.shape)


def _action(signature: Signature, action: Any) -> jax.Array:
    if not signature.action_shape:
        return _whole("an action", action)
    values = _of_shape("an action", action, signature.action_shape)
    return values if values.dtype == jnp.float64 else values.astype(jnp.float32)


def _whole(name: str, value: Any) -> jax.Array:
    number = _of_shape(name, value, ())
    if not jnp.issubdtype(number.dtype, jnp.integer):
        raise TypeError(f"{name} must be a whole number, not {number.dtype}")
    if np.iinfo(number.dtype).max > _MOST:  # so that a cast can't wrap it into range
        number = jnp.clip(number, max(np.iinfo(number.dtype).min, -_MOST), _MOST)
    return number.astype(jnp.int32)


def _of_shape(name: str, value: Any, shape: tuple[int, ...]) -> jax.Array:
    array = jnp.asarray(value)
    if array.shape != shape:
        advice = ". For many envs, use jax.vmap" if array.ndim > len(shape) else ""
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}{advice}")
    if jnp.iscomplexobj(array):
        raise TypeError(f"{name} must be real, not {array.dtype}")
    return array
