"""Solve LunarLander with a PPO that is compiled whole in JAX, and score it on the stock env."""

import argparse
import itertools
import time

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

import leakfree_envs.jax

ENVS, STEPS, UPDATES = 128, 32, 600
EPOCHS, MINIBATCHES, WIDTH = 2, 8, 32
DISCOUNT, TRACE_DECAY, CLIP, ENTROPY_BONUS = 0.995, 0.95, 0.2, 0.01
LEARNING_RATE, REWARD_SCALE = 3e-3, 0.02

env, env_params = leakfree_envs.jax.make("LunarLander-v3")
reset = jax.vmap(env.reset, in_axes=(0, None))
step = jax.vmap(env.step, in_axes=(None, 0, 0, None))


def new_network(key, outputs, last_scale):
    sizes = list(itertools.pairwise([8, WIDTH, WIDTH, outputs]))
    layers = zip(jax.random.split(key, 3), sizes, [1.4, 1.4, last_scale], strict=True)
    orthogonal = jax.nn.initializers.orthogonal
    return [(orthogonal(scale)(own, size), jnp.zeros(size[1])) for own, size, scale in layers]


def run(network, x):
    for weights, bias in network[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    return x @ network[-1][0] + network[-1][1]


def value(model, observations):
    return run(model["critic"], observations)[..., 0]


def log_chances(model, observations, actions):
    """Of every action, and of those that were taken."""
    every = jax.nn.log_softmax(run(model["actor"], observations))
    return every, (every * jax.nn.one_hot(actions, env.num_actions)).sum(-1)


def collect(model, observations, states, key):
    """Steps of all envs, as rows of what `loss` needs."""

    def act(carry, noise):
        seen, states = carry
        actions = (run(model["actor"], seen) + noise).argmax(-1)
        following, states, rewards, done, info = step(None, states, actions, env_params)
        return (following, states), (seen, actions, rewards, done, info)

    def look_back(later, now):
        surprise, done = now
        advantage = surprise + DISCOUNT * TRACE_DECAY * ~done * later
        return advantage, advantage

    noise = jax.random.gumbel(key, (STEPS, ENVS, env.num_actions))
    carry, (seen, actions, rewards, done, info) = jax.lax.scan(act, (observations, states), noise)
    # An episode that only ran out of time is still worth what its last observation is.
    values, ahead = value(model, seen), info["discount"] * value(model, info["final_observation"])
    surprises = REWARD_SCALE * rewards + DISCOUNT * ahead - values
    _, advantages = jax.lax.scan(look_back, jnp.zeros(ENVS), (surprises, done), reverse=True)
    scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    columns = seen, actions, log_chances(model, seen, actions)[1], scaled, advantages + values
    return *carry, jax.tree.map(lambda x: x.reshape(STEPS * ENVS, *x.shape[2:]), columns)


def loss(model, rows):
    seen, actions, before, advantages, returns = rows
    every, taken = log_chances(model, seen, actions)
    ratio = jnp.exp(taken - before)
    gain = jnp.minimum(ratio * advantages, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * advantages)
    entropy = -(jnp.exp(every) * every).sum(-1)
    return jnp.mean(0.5 * (value(model, seen) - returns) ** 2 - gain - ENTROPY_BONUS * entropy)


def descend(learner, rows):
    """A step of Adam, at a rate that falls to zero."""
    model, mean, square, count = learner
    slope, count = jax.grad(loss)(model, rows), count + 1
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, slope)
    square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, square, slope)
    rate = LEARNING_RATE * (1 - count / (UPDATES * EPOCHS * MINIBATCHES))
    rate *= jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    model = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-6), model, mean, square)
    return (model, mean, square, count), None


def update(carry, key):
    learner, observations, states = carry
    observations, states, rows = collect(learner[0], observations, states, key)
    # Each minibatch has all the steps of some envs, so no shuffle is needed.
    rows = jax.tree.map(lambda x: x.reshape(-1, MINIBATCHES, *x.shape[1:]).swapaxes(0, 1), rows)
    learner = jax.lax.fori_loop(
        0, EPOCHS, lambda _, it: jax.lax.scan(descend, it, rows)[0], learner
    )
    return (learner, observations, states), None


def train(key):
    actor, critic, starts, updates = jax.random.split(key, 4)
    model = {
        "actor": new_network(actor, env.num_actions, 0.01),
        "critic": new_network(critic, 1, 1),
    }
    zeros = jax.tree.map(jnp.zeros_like, model)
    carry = (model, zeros, zeros, 0.0), *reset(jax.random.split(starts, ENVS), env_params)
    (learner, *_), _ = jax.lax.scan(update, carry, jax.random.split(updates, UPDATES))
    return learner[0]["actor"]


def score_on_stock(choose, seed):
    with gym.make("LunarLander-v3") as stock:
        observation, _ = stock.reset(seed=seed)
        total, ended = 0.0, False
        while not ended:
            observation, reward, terminated, truncated, _ = stock.step(int(choose(observation)))
            total, ended = total + reward, terminated or truncated
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100, help="to score it on")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    key, start = jax.random.key(args.seed), time.process_time()
    program = jax.jit(train).lower(key).compile()
    print(f"compiled in {time.process_time() - start:.1f} CPU-seconds")
    start = time.process_time()
    actor = jax.block_until_ready(program(key))
    seconds = time.process_time() - start
    print(f"trained for {ENVS * STEPS * UPDATES:,} steps in {seconds:.1f} CPU-seconds")
    choose = jax.jit(lambda observation: run(actor, observation).argmax())
    score = np.mean([score_on_stock(choose, seed) for seed in range(args.episodes)])
    print(f"mean return on Gymnasium's LunarLander-v3: {score:.0f} (200 counts as solved)")


if __name__ == "__main__":
    main()
