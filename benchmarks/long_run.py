"""The long soak: every env, with Gymnasium's beside it as the control.

    python benchmarks/long_run.py long.json [--plot docs/images]

Each id does 100,000 resets. Then one on Box2D takes 2 million steps, and a vector of a batch id
10 million. Runs that the file already holds are not repeated. `leakfree report long.json` opens it
too. Needs the extra panda3d, and matplotlib to plot.
"""

import argparse
import dataclasses
import functools
import math
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym

from leakfree_envs.diagnosis.reports.documents import read_document, write_document
from leakfree_envs.diagnosis.reports.soak_result import Result, from_document, to_document
from leakfree_envs.diagnosis.soak.plan import Job, Settings, jobs_for
from leakfree_envs.diagnosis.soak.runner import Soak
from leakfree_envs.registration import STOCK_TWINS
from leakfree_envs.units import format_size

OPERATIONS = {"reset": 100_000, "step": 2_000_000}
BATCH_STEPS, BATCH_ENVS = 10_000_000, 64
TERRAIN = "LeakFreeTerrainDrive-v0"
TERRAIN_SECONDS, STOCK_SECONDS = 300, 60
BLUE, ORANGE = "#1565c0", "#d9480f"


def counted(ops: int) -> Settings:
    return Settings(duration=math.inf, max_ops=ops)


def all_jobs() -> Iterator[Job]:
    for stock_id, ours in STOCK_TWINS.items():
        batch_id = f"LeakFreeBatch/{stock_id}"
        yield from jobs_for(batch_id, counted(OPERATIONS["reset"]), "reset")
        vector = functools.partial(gym.make_vec, batch_id, BATCH_ENVS)
        [job] = jobs_for(vector, counted(BATCH_STEPS // BATCH_ENVS), "step")
        yield dataclasses.replace(job, target=f"{batch_id} × {BATCH_ENVS}")
        for scenario, ops in OPERATIONS.items():
            yield from jobs_for(ours, counted(ops), scenario)
            yield from jobs_for(stock_id, Settings(STOCK_SECONDS), scenario, control=True)
    camera = {"observation": "camera"}
    yield from jobs_for(TERRAIN, Settings(TERRAIN_SECONDS), list(OPERATIONS), camera)


def measure(path: Path) -> list[Result]:
    earlier = from_document(read_document(path)) if path.exists() else []
    done = {(result.target, result.scenario) for result in earlier}
    soak = Soak([job for job in all_jobs() if (job.target, job.scenario) not in done])

    def save_so_far() -> None:
        write_document(path, to_document(earlier + soak.results, complete=False))

    results = earlier + soak.run(parallel=2, on_news=save_so_far)
    write_document(path, to_document(results, complete=True))
    return results


def print_table(results: list[Result]) -> None:
    print("| env | operations | seconds | verdict | per operation | 99% interval | could see |")
    print("|---|---|---|---|---|---|---|")
    for result in results:
        slope, low, high, least = (
            "–" if size is None else f"{size:.3f} B" if abs(size) < 1 else format_size(size)
            for size in (result.bytes_per_op, result.low, result.high, result.detectable_per_op)
        )
        print(
            f"| {result.target} | {result.ops:,} {result.scenario}s | {result.seconds:.0f} "
            f"| {result.verdict} | {slope} | {low} to {high} | {least} |"
        )


def plot(results: list[Result], panels: list[list[tuple[str, str]]], path: Path) -> None:
    """A grid of charts, each for one (our id, scenario)."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.3 * len(panels[0]), 2.5 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), len(panels[0]), squeeze=False)
    for axes, (ours, scenario) in zip(grid.flat, (p for row in panels for p in row), strict=True):
        highest = 1.0
        for result in results:
            if (STOCK_TWINS.get(result.target, result.target), result.scenario) != (ours, scenario):
                continue
            heap = result.samples["heap"]
            growth = [(size - heap[0]) / 1e6 for size in heap]
            highest = max(highest, *growth)
            name, color = ("Gymnasium", ORANGE) if result.control else ("ours", BLUE)
            thousands = [ops / 1000 for ops in result.samples["ops"]]
            axes.plot(thousands, growth, color, linewidth=2, label=name)
        axes.set_title(ours.removeprefix("LeakFree").removesuffix("-v0"), fontsize=10)
        axes.set(
            xlabel=f"thousand {scenario}s",
            ylabel="heap growth, MB",
            ylim=(-0.1 * highest, 1.45 * highest),
        )
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8, loc="upper left")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--plot", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    results = measure(args.file)
    print_table(results)
    if args.plot:
        ids = [*STOCK_TWINS.values(), TERRAIN]
        rows = [[(i, s) for i in half] for half in (ids[:3], ids[3:]) for s in OPERATIONS]
        plot(results, rows, args.plot / "long-run.png")
        headline = [(ids[0], "reset"), (ids[1], "reset"), (ids[1], "step")]
        plot(results, [headline], args.plot / "memory.png")


if __name__ == "__main__":
    main()
