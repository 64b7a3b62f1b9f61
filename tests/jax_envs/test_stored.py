"""States that earlier releases returned. Never record these files again: add new ones.

`python -m tests.jax_envs.test_stored` prints such a file.
"""

import base64
import hashlib
import json
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest

from tests.jax_envs.support import CAR, CONTINUOUS, HARDCORE, LANDER, actions_for, make, scan, start
from tests.public.samples import pickle_of

pytestmark = pytest.mark.jax

ENVS = {
    LANDER: {"enable_wind": True},
    CONTINUOUS: {"physics": {"hull_density": 6.1}},
    HARDCORE: {},
    CAR: {"domain_randomize": True, "continuous": False},
}


def digest_of_the_next_steps(env, params, states):
    """Through a reset. Not of CarRacing's pixels, whose font is pygame's."""
    _, columns = scan(env, states, actions_for(env, 40, 2, seed=1), params)
    assert columns[3].any()
    numbers = columns[1:4] if env.name == CAR else columns
    return hashlib.sha256(b"".join(column.tobytes() for column in numbers)).hexdigest()


@pytest.mark.parametrize("stock_id", ENVS)
def test_a_state_of_format_1_goes_on_as_it_did(stock_id):
    sample = json.loads((Path(__file__).with_name("stored") / "states-1.json").read_text())[
        stock_id
    ]
    assert digest_of_the_next_steps(*pickle.loads(pickle_of(sample))) == sample["next"]


def record(stock_id):
    env, params = make(stock_id, max_episode_steps=70, **ENVS[stock_id])
    states, _ = scan(env, start(env, [0, 1])[1], actions_for(env, 56, 2))
    stored = env, params, type(states)(np.asarray(states.data))  # JAX's own pickles may change
    text = base64.b64encode(zlib.compress(pickle.dumps(stored), 9)).decode()
    return {"pickle": text, "next": digest_of_the_next_steps(*stored)}


if __name__ == "__main__":
    print(json.dumps({stock_id: record(stock_id) for stock_id in ENVS}, indent=1))
