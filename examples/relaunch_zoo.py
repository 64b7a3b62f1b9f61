"""Starts rl_zoo3 from the agent that it saved last, for the steps that are left.

    leakfree run --relaunch --signal INT -- python examples/relaunch_zoo.py \\
        --algo ppo --env LunarLander-v3 -n 1000000 -f run1

Other arguments go to rl_zoo3. The folder must be this run's own.
"""

import argparse
import json
import os
import sys
import zipfile
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
parser.add_argument("--algo", required=True)
parser.add_argument("--env", required=True)
parser.add_argument("-n", "--n-timesteps", type=int, required=True)
parser.add_argument("-f", "--log-folder", required=True)
parser.add_argument("--seed", type=int)
args, others = parser.parse_known_args()

# Each launch saves in a folder of its own, and counts its steps from 0.
agents = sorted(Path(args.log_folder, args.algo).glob(f"*/{args.env}.zip"), key=os.path.getmtime)
done = sum(json.loads(zipfile.Path(one, "data").read_text())["num_timesteps"] for one in agents)
if done >= args.n_timesteps:
    sys.exit()
others += ["--algo", args.algo, "--env", args.env, "-f", args.log_folder, "--save-replay-buffer"]
others += ["-n", str(args.n_timesteps - done)]
if agents:
    others += ["--trained-agent", str(agents[-1])]
if args.seed is not None:  # or each launch would play the same episodes
    others += ["--seed", str(args.seed + done)]
os.execv(sys.executable, [sys.executable, "-m", "rl_zoo3.train", *others])
