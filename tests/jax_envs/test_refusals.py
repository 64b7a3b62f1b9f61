"""Bad states, actions and params give an error that names the cause, and harm nothing."""

import numpy as np
import pytest

from tests.envs.vectors import assert_equal
from tests.jax_envs.support import (
    CAR,
    CONTINUOUS,
    HARDCORE,
    LANDER,
    WALKER,
    actions_for,
    jax,
    keys,
    make,
    scan,
    start,
    step_all,
)

pytestmark = pytest.mark.jax

# Which of the two depends on JAX's release, and on whether the program has run before.
AT_RUN_TIME = (jax.errors.JaxRuntimeError, ValueError)
MASK = 2**64 - 1
KEYS = (
    0x243F6A8885A308D3,
    0x13198A2E03707344,
    0xA4093822299F31D0,
    0x082EFA98EC4E6C89,
    0x452821E638D01377,
)


def refused(message, function, *arguments):
    with pytest.raises(AT_RUN_TIME, match=message):
        jax.block_until_ready(function(*arguments))


def under_way(stock_id, **arguments):
    env, _ = make(stock_id, **arguments)
    actions = actions_for(env, 56, 1)
    states, _ = scan(env, start(env, [0])[1], actions)
    return env, jax.tree.map(lambda rows: rows[0], states), actions[0, 0]


@pytest.mark.parametrize("stock_id", [LANDER, HARDCORE, CAR])
def test_a_change_to_any_word_of_a_state_is_refused(stock_id):
    env, state, action = under_way(stock_id)
    expected, data = np.asarray(env.step(None, state, action)[0]), np.asarray(state.data)
    rng = np.random.default_rng(0)
    for word in (*range(40), *rng.integers(40, len(data), 150), len(data) - 1):
        changed = data.copy()
        changed[word] ^= np.uint32(1) << rng.integers(32, dtype=np.uint32)
        refused("its state is not one that", env.step, None, type(state)(changed), action)
    for junk in (data * 0, ~(data * 0), np.roll(data, 1)):
        refused("its state is not one that", env.step, None, type(state)(junk), action)
    assert_equal(np.asarray(env.step(None, state, action)[0]), expected)


def forged(data, kind):
    """With the checksum of state.hpp put right."""

    def fold(a, b):
        return (a * b ^ a * b >> 64) & MASK

    covered = data.tobytes()[8 : int(data[4])]
    lanes = [key ^ kind for key in KEYS[:4]]
    for at in (*range(0, len(covered) - 64, 64), len(covered) - 64):
        words = np.frombuffer(covered, "<u8", 8, at).tolist()
        lanes = [fold(words[2 * i] ^ lanes[i], words[2 * i + 1] ^ KEYS[i + 1]) for i in range(4)]
    total = fold(lanes[0] ^ len(covered), lanes[1] ^ KEYS[0]) + fold(lanes[2], lanes[3] ^ KEYS[1])
    data[:2].view("<u8")[0] = total & MASK
    return data


@pytest.mark.parametrize("stock_id", [LANDER, HARDCORE, CAR])
def test_changed_states_with_a_right_checksum_never_crash(stock_id):
    env, state, action = under_way(stock_id)
    data, kind = np.asarray(state.data), env._signature.kind
    assert_equal(forged(data.copy(), kind), data)
    expected, rng, outcomes = (
        np.asarray(env.step(None, state, action)[0]),
        np.random.default_rng(0),
        set(),
    )
    for _ in range(400):
        changed = data.copy()
        for place in rng.integers(24, data[4], rng.integers(1, 4)):
            changed.view(np.uint8)[place] = rng.choice([0, 1, 0x7F, 0xFF, rng.integers(256)])
        if rng.random() < 0.5:
            changed[6] += 1  # its origin, so that its level is made again
        try:
            jax.block_until_ready(env.step(None, type(state)(forged(changed, kind)), action))
            outcomes.add("stepped")
        except AT_RUN_TIME:
            outcomes.add("refused")
    assert outcomes == {"stepped", "refused"}
    env._kind.empty_cache()
    assert_equal(np.asarray(env.step(None, state, action)[0]), expected)

    newer = data.copy()
    newer[2] += 1
    refused("newer release", env.step, None, type(state)(forged(newer, kind)), action)


def test_a_state_of_another_env_is_refused():
    _, state, action = under_way(WALKER)
    refused("other arguments", make(HARDCORE)[0].step, None, state, action)
    refused("not this env's", make(CONTINUOUS)[0].step, None, state, action[:2])
    same = make("LeakFreeBatch/BipedalWalker-v3", hardcore=False, physics={"friction": 1})[0]
    assert same.step(None, state, action)[1].time == state.time + 1


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_an_action_that_is_not_finite_names_its_env_even_inside_a_scan(bad):
    env, _ = make(WALKER)
    states, actions = start(env, range(5))[1], actions_for(env, 9, 5)
    expected = scan(env, states, actions)[1]
    spoilt = actions.copy()
    spoilt[6, 3, 1] = bad
    refused("env 3: its action must be finite", scan, env, states, spoilt)
    assert_equal(scan(env, states, actions)[1], expected)


@pytest.mark.parametrize("action", [-1, 4, np.uint32(2**32 - 1)])
def test_a_choice_out_of_range_is_refused(action):
    env, state, _ = under_way(LANDER)
    refused("its action must be from 0 to 3", env.step, None, state, action)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"physics": {"friction": -1.0}}, "friction must be a number from 0 to 1e.06, not -1"),
        ({"physics": {"gravity": np.nan}}, "gravity must be a number"),
        ({"physics": {"stair_width": 2.5}}, "stair_width must be a whole number"),
        ({"physics": {"pit_width_min": 9}}, "pit_width_min is 9, above pit_width_max at 4"),
        ({"physics": {"stump_size_max": 0}}, "stump_size_min is 1, above stump_size_max at 0"),
        ({"physics": {"friction": np.ones(3)}}, r"friction must have shape \(\).*jax.vmap"),
        ({"max_steps_in_episode": 0}, "max_steps_in_episode must be at least 1"),
    ],
)
def test_bad_params_are_refused(changes, message):
    env, state, action = under_way(HARDCORE)
    refused(message, env.step, None, state, action, env.default_params.replace(**changes))


def test_mistakes_that_tracing_can_see():
    env, params = make(LANDER)
    _, states = start(env, [0, 1])
    _, state = env.reset(jax.random.key(0))
    for message, mistake in {
        "must be one key.*jax.vmap": lambda: env.reset(keys([0, 1])),
        "must be one key": lambda: env.reset(0),
        "must be one key, such": lambda: env.reset(jax.random.split(jax.random.key(0))),
        "For many envs, use jax.vmap": lambda: env.step(None, states, 0),
        "must be a whole number, not float32": lambda: env.step(None, state, 1.0),
        r"an action must have shape \(\)": lambda: env.step(None, state, np.zeros(2, int)),
        "state must be the EnvState": lambda: env.step(None, state.data, 0),
        "params must be the EnvParams": lambda: env.step(None, state, 0, {}),
        "params.physics is not this env's": lambda: env.step(None, state, 0, make(WALKER)[1]),
        "no physics named 'gravty'": lambda: params.replace(physics={"gravty": 1}),
        "pass physics={'gravity'": lambda: params.replace(gravity=-3.0),
        "no JAX env 'CartPole-v1'; there are .*LunarLander-v3": lambda: make("CartPole-v1"),
        "no JAX env 'Multiwalker-v10'": lambda: make("Multiwalker-v10"),
        "has no render_mode": lambda: make(LANDER, render_mode="rgb_array"),
        "has no verbose": lambda: make(CAR, verbose=True),
        "unexpected keyword argument 'wind'": lambda: make(LANDER, wind=True),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            mistake()
    assert step_all(env, states, np.zeros(2, np.uint8))[1].time.tolist() == [1, 1]
