"""The batch ids, the pool and the monitor work with no Box2D or pyglet.

A script, so that it can also check a new wheel on any system.
"""

import sys

for library in ("Box2D", "gymnasium.envs.box2d", "pyglet"):
    sys.modules[library] = None

import gymnasium as gym  # noqa: E402

for stock_id in [id_ for id_, spec in gym.registry.items() if "box2d" in str(spec.entry_point)]:
    del gym.registry[stock_id]

import leakfree_envs  # noqa: E402
from leakfree_envs.registration import STOCK_TWINS  # noqa: E402

leakfree_envs.patch()
for stock_id, box2d_id in STOCK_TWINS.items():
    batch_id = f"LeakFreeBatch/{stock_id}"
    envs = gym.make_vec(batch_id, 9, num_threads=2)
    with leakfree_envs.MemoryMonitor(gym.make(batch_id, render_mode="rgb_array")) as env:
        envs.reset(seed=0)
        env.reset(seed=0)
        for _ in range(30):
            actions = envs.action_space.sample()
            assert envs.step(actions)[0][0].tolist() == env.step(actions[0])[0].tolist()
        assert env.render().shape == (400, 600, 3)
        envs.restore_state(env.unwrapped.clone_state())
    envs.close()

    try:
        gym.make(box2d_id).reset()
    except gym.error.DependencyNotInstalled as error:
        assert "LeakFreeBatch/" in str(error), error
    else:
        raise AssertionError(f"{box2d_id} ran without Box2D")
walkers = gym.make_vec("LeakFreeBatch/Multiwalker-v10", 9)
walkers.reset(seed=0)
assert walkers.step(walkers.action_space.sample())[1].shape == (9, 3)
walkers.close()
print("It works without Box2D.")
