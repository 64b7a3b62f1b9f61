"""What JAX and its neighbours expect of us, and what an install without JAX does."""

import re
import subprocess
import sys

import numpy as np
import pytest

from tests.jax_envs.support import CONTINUOUS, LANDER, actions_for, jax, keys, make, scan, start
from tests.support import ROOT, SOURCE, require_programs, run_python

# For each of our structs: XLA's, and each of our members with XLA's name for it.
LAYOUTS = {
    "Extension": "Extension_Link type=type next=next",
    "Version": "Api_Version major=major_version minor=minor_version",
    "Metadata": "Metadata version=api_version traits=traits",
    "MetadataRequest": "Metadata_Extension metadata=metadata",
    "NewError": "Error_Create_Args message=message code=errc",
    "Api": "Api new_error=XLA_FFI_Error_Create",
    "Buffer": "Buffer type=dtype data=data rank=rank sizes=dims",
    "Buffers": "Args count=size each=args",
    "Array": "Array type=dtype size=size data=data",
    "Attributes": "Attrs count=size kinds=types each=attrs",
    "Frame": "CallFrame head.extension=extension_start api=api "
    "arguments=args results=rets attributes=attrs",
}
CONSTANTS = {
    **{name: f"DataType_{name}" for name in ("PRED", "S32", "U8", "U32", "U64", "F32", "F64")},
    "METADATA": "Extension_Metadata",
    "ARRAY": "AttrType_ARRAY",
    "INVALID_ARGUMENT": "Error_Code_INVALID_ARGUMENT",
    "MAJOR": "API_MAJOR",
}


@pytest.mark.jax
def test_our_declarations_are_laid_out_as_xlas():
    require_programs("g++")
    facts = [f"int({ours}) == int(XLA_FFI_{theirs})" for ours, theirs in CONSTANTS.items()]
    for ours, line in [*LAYOUTS.items(), ("Buffers", "Rets count=size each=rets")]:
        theirs, *members = line.split()
        for mine, its in (member.split("=") for member in members):
            facts += [
                f"offsetof({ours}, {mine}) == offsetof(XLA_FFI_{theirs}, {its})",
                f"sizeof({ours}{{}}.{mine}) == sizeof(XLA_FFI_{theirs}{{}}.{its})",
            ]
    source = """
        #include "leakfree_envs/jax/xla.hpp"
        #include "xla/ffi/api/c_api.h"
        using namespace leakfree::jax::xla;
        using XLA_FFI_Extension_Link = decltype(XLA_FFI_Metadata_Extension::extension_base);
    """ + "".join(f"static_assert({fact});\n" for fact in facts)
    folders = [f"-I{SOURCE.parent}", f"-isystem{jax.ffi.include_dir()}"]
    command = ["g++", "-std=c++17", "-fpermissive", "-fsyntax-only", *folders, "-xc++", "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.gymnax
@pytest.mark.parametrize("stock_id", [LANDER, CONTINUOUS])
def test_gymnaxs_own_wrappers_take_our_env(stock_id):
    import gymnax
    from gymnax.wrappers.purerl import FlattenObservationWrapper, LogWrapper

    theirs, their_params = gymnax.make("CartPole-v1")
    key = jax.random.key(0)
    size = len(theirs.step(key, theirs.reset(key, their_params)[1], 0, their_params))
    env, params = make(stock_id, max_episode_steps=90, separate_truncation=size == 6)
    wrapped = LogWrapper(FlattenObservationWrapper(env))
    assert wrapped.observation_space(params).shape == (8,)

    def advance(states, row):
        step = jax.vmap(wrapped.step, (None, 0, 0, None))
        _, states, *_, info = step(key, states, row, params)
        return states, (info["returned_episode"], info["returned_episode_returns"])

    seeds, actions = range(8), actions_for(env, 90, 8)
    _, states = jax.vmap(wrapped.reset, (0, None))(keys(seeds), params)
    _, (ended, returns) = jax.lax.scan(advance, states, actions)

    plain, _ = make(stock_id, max_episode_steps=90)
    _, (_, rewards, terminated, truncated, _) = scan(plain, start(plain, seeds)[1], actions)
    assert terminated.any() and truncated.any()
    assert np.array_equal(ended, terminated | truncated)
    first = np.argmax(ended, axis=0), np.arange(8)
    assert np.asarray(returns)[first] == pytest.approx(rewards.cumsum(0)[first], rel=1e-4)


@pytest.mark.jax
def test_only_this_module_needs_jax():
    printed = run_python("""
        import sys, gymnasium as gym, leakfree_envs
        gym.make_vec("LeakFreeBatch/LunarLander-v3", 2).reset()
        assert "jax" not in sys.modules
        sys.modules["jax"] = None
        try:
            leakfree_envs.jax
        except ModuleNotFoundError as error:
            print(error)
    """)
    assert "pip install jax" in printed


@pytest.mark.jax
def test_the_examples_ppo_solves_the_stock_env():
    command = [sys.executable, ROOT / "examples" / "lander_jax.py", "--episodes", "20"]
    printed = subprocess.check_output(command, text=True)
    assert int(re.search(r"LunarLander-v3: (-?\d+)", printed)[1]) >= 200
