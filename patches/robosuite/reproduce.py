"""What robosuite's Lift keeps in a plain loop. Run: python patches/robosuite/reproduce.py [RESETS]

This reads RSS and never collects: a collection would hide the growth.
"""

import itertools
import statistics
import sys

import psutil
import robosuite

if __name__ == "__main__":
    resets = int(sys.argv[1]) if len(sys.argv) > 1 else 30
    env = robosuite.make("Lift", robots="Panda", camera_heights=32, camera_widths=32, seed=0)
    sizes = []
    for _ in range(resets):
        env.reset()
        sizes.append(psutil.Process().memory_info().rss)
    env.close()
    print("RSS after each reset, MB:", *(f"{size / 1e6:.0f}" for size in sizes))
    growth = statistics.median(after - before for before, after in itertools.pairwise(sizes))
    print(f"Lift with a camera: {growth:,.0f} B per reset")
