"""A `scan` over JAX envs, against a Python loop over `make_vec`'s.

    python benchmarks/jax_speed.py [--seconds 1] [--rounds 7] [STOCK_ID ...]

Both step 256 envs with the same random actions, and reset an env in the step that ends it. The last
column is a tree search's case: every step begins from states other than those just returned. The
peers take turns, CPU time counts all threads, and each figure is the median (lowest–highest).
"""

import contextlib
from collections.abc import Callable

import gymnasium as gym
import jax
import numpy as np
from speed import parse_arguments, random_actions
from timing import interleaved, ratios, spread

import leakfree_envs.jax

COUNT, STEPS = 256, 64


def looped(envs: gym.vector.VectorEnv, actions: np.ndarray) -> Callable[[], int]:
    envs.reset(seed=0)

    def work() -> int:
        for row in actions:
            envs.step(row)
        return COUNT * STEPS

    return work


def scanned(stock_id: str, actions: np.ndarray, goes_back: bool) -> Callable[[], int]:
    env, params = leakfree_envs.jax.make(stock_id)
    step = jax.vmap(env.step, (None, 0, 0, None))
    carry = jax.vmap(env.reset, (0, None))(jax.vmap(jax.random.key)(np.arange(COUNT)), params)

    def play(carry, actions, goes_back):
        def advance(carry, row):
            observations, states, rewards, _, _ = step(None, carry[1], row, params)
            return (observations, carry[1] if goes_back else states), rewards

        return jax.lax.scan(advance, carry, actions)

    compiled = jax.jit(play, static_argnums=2, donate_argnums=0)
    carry, _ = compiled(carry, actions, False)

    def work() -> int:
        nonlocal carry
        carry, _ = jax.block_until_ready(compiled(carry, actions, goes_back))
        assert env  # which keeps its cache
        return COUNT * STEPS

    return work


def main() -> None:
    args = parse_arguments(__doc__, seconds=1.0)

    print("| | steps per CPU-second | × `make_vec` | from old states, × `make_vec` |")
    print("|---|---|---|---|")
    for stock_id in args.ids:
        envs = gym.make_vec(f"LeakFreeBatch/{stock_id}", COUNT, autoreset_mode="SameStep")
        drawn = np.array(random_actions(envs.single_action_space, COUNT * STEPS))
        actions = drawn.reshape(STEPS, COUNT, *drawn.shape[1:])
        with contextlib.closing(envs):
            peers = {
                "vector": looped(envs, actions),
                "scan": scanned(stock_id, actions, False),
                "back": scanned(stock_id, actions, True),
            }
            vector, scan, back = interleaved(peers, args.rounds, args.seconds).values()
        cells = spread(scan), spread(ratios(scan, vector), 2), spread(ratios(back, vector), 2)
        print(f"| {stock_id} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
