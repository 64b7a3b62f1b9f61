"""What Gymnasium's Box2D envs lose before and after patch(), and what the fixes cost in speed.

python benchmarks/patched_envs.py
"""

import sys
from pathlib import Path

import gymnasium as gym

import leakfree_envs

sys.path.append(str(Path(__file__).parents[1]))
from benchmarks.timing import interleaved, ratios, spread
from patches.meter import bytes_per_call, restart_with_an_exact_heap

ENVS = ("CarRacing-v3", "LunarLander-v3", "BipedalWalker-v3")


def stock_and_patched(env_id, scenario, fixes=(), stock_samples=30):
    def make_reset_close():
        with gym.make(env_id) as env:
            env.reset(seed=0)

    def measure(samples):
        if scenario == "make":
            return bytes_per_call(make_reset_close, 5, samples)
        with gym.make(env_id) as env:
            return bytes_per_call(lambda: env.reset(seed=0), 5, samples)

    make_reset_close()
    stock = measure(stock_samples)
    leakfree_envs.patch(*fixes)
    try:
        return stock, measure(30)
    finally:
        leakfree_envs.unpatch()


def random_play(env_id, patched):
    env = gym.make(env_id)

    def work():
        (leakfree_envs.patch if patched else leakfree_envs.unpatch)()
        env.action_space.seed(0)
        env.reset(seed=0)
        steps = 10 if env_id == "CarRacing-v3" else 500
        for _ in range(steps):
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
        return steps

    return work


def main():
    restart_with_an_exact_heap()
    for env_id in ENVS:
        for scenario, unit in (("reset", "reset"), ("make", "make, reset and close")):
            stock, patched = stock_and_patched(env_id, scenario)
            print(f"{env_id}: {stock:,.0f} B per {unit}, {patched:.1f} B patched", flush=True)
    for env_id in ENVS:
        peers = {"stock": random_play(env_id, False), "patched": random_play(env_id, True)}
        rates = interleaved(peers, rounds=15, seconds=0.2)
        speed = spread(ratios(rates["patched"], rates["stock"]), digits=2)
        print(f"{env_id}: patched, it runs at {speed} of its speed", flush=True)


if __name__ == "__main__":
    main()
