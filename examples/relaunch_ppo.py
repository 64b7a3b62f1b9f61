"""PPO in one file, in the manner of CleanRL, that survives a leak in its own loop.

    leakfree run --relaunch --max-memory 600MB -- python examples/relaunch_ppo.py --leak 20

Needs torch. It prints a hash of the final weights, which no relaunch changes.
"""

import argparse
import hashlib

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import leakfree_envs

ENVS, STEPS, MINIBATCH, EPOCHS = 16, 64, 256, 4
LEARNING_RATE, GAMMA, LAMBDA, CLIP = 1e-3, 0.999, 0.98, 0.2
forgotten = []  # the leak


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor, self.critic = (
            nn.Sequential(
                nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
            )
            for outputs in (4, 1)
        )

    def forward(self, observations):
        return Categorical(logits=self.actor(observations)), self.critic(observations)[..., 0]


def fresh_state(device):
    np.random.seed(0)
    torch.manual_seed(0)
    envs = gym.make_vec("LeakFreeBatch/LunarLander-v3", ENVS, autoreset_mode="SameStep")
    agent = Agent().to(device)
    return {
        "update": 0,
        "envs": envs,
        "observations": torch.as_tensor(envs.reset(seed=0)[0], device=device),
        "agent": agent,
        "optimizer": torch.optim.Adam(agent.parameters(), LEARNING_RATE, eps=1e-5),
    }


@torch.no_grad()
def roll_out(state):
    """Observations, actions, their log-probabilities, advantages and returns, flattened."""
    agent, device, steps = state["agent"], state["observations"].device, []
    for _ in range(STEPS):
        seen = state["observations"]
        policy, values = agent(seen)
        actions = policy.sample()
        following, rewards, terminated, truncated, _ = state["envs"].step(actions.cpu().numpy())
        state["observations"] = torch.as_tensor(following, device=device)
        outcome = np.float32([rewards, ~(terminated | truncated)])
        rewards, goes_on = torch.as_tensor(outcome, device=device)
        steps.append((seen, actions, policy.log_prob(actions), values, rewards, goes_on))
    rows, advantages, next_values = [], 0, agent(state["observations"])[1]
    for *taken, values, rewards, goes_on in reversed(steps):
        surprise = rewards + GAMMA * goes_on * next_values - values
        advantages, next_values = surprise + GAMMA * LAMBDA * goes_on * advantages, values
        rows.append((*taken, advantages, advantages + values))
    return [torch.cat(column) for column in zip(*rows, strict=True)]


def train_once(state, updates):
    agent, optimizer, batch = state["agent"], state["optimizer"], roll_out(state)
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - state["update"] / updates)
    for _ in range(EPOCHS):
        for chosen in np.random.permutation(ENVS * STEPS).reshape(-1, MINIBATCH):
            seen, actions, old_log_probs, advantages, returns = (part[chosen] for part in batch)
            policy, values = agent(seen)
            ratios = (policy.log_prob(actions) - old_log_probs).exp()
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            gain = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
            loss = 0.25 * (values - returns).square() - gain - 0.01 * policy.entropy()
            optimizer.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
            optimizer.step()
    state["update"] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", default="ppo-run")
    parser.add_argument("--updates", type=int, default=100)
    parser.add_argument("--leak", type=float, default=0, help="MB that each update loses")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    checkpoints = leakfree_envs.Checkpoints(args.folder)
    state = checkpoints.load() or fresh_state(args.device)
    while state["update"] < args.updates:
        train_once(state, args.updates)
        forgotten.append(np.ones(int(args.leak * 1e6), np.uint8))
        checkpoints.offer(state)
    checkpoints.save(state)

    weights = nn.utils.parameters_to_vector(state["agent"].parameters()).detach().cpu()
    print("weights:", hashlib.sha256(weights.numpy().tobytes()).hexdigest())
    state["envs"].close()


if __name__ == "__main__":
    main()
