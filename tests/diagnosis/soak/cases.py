"""What the soak must say of each specimen and simulator."""

import dataclasses
from collections.abc import Callable

from tests.diagnosis.soak import outside, simulators, specimens

LEAK, PASS = ("leak",), ("flat", "bounded")
SHORTEST = 1.5  # seconds


@dataclasses.dataclass(frozen=True)
class Case:
    """`per_op` is the true size of a leak. `seconds` is enough for a verdict on a quiet machine."""

    env: Callable
    scenario: str
    verdicts: tuple[str, ...]
    meter: str | None = None
    per_op: float | None = None
    seconds: float = SHORTEST

    @property
    def kwargs(self):
        return {"leak": True} if self.verdicts == LEAK else {}

    @property
    def name(self):
        return f"{self.env.__name__}-{self.scenario}" + ("-leak" if self.kwargs else "")


# malloc adds 8 B to a request and rounds up to 16 B.
SPECIMEN_LEAKS = [
    Case(specimens.Malloc, "reset", LEAK, "heap", 48),
    Case(specimens.PythonObjects, "reset", LEAK, "heap", 96),
    Case(specimens.Mmap, "reset", LEAK, "mapped", 64 * 1024),
    Case(specimens.Descriptors, "reset", LEAK, "descriptors", 1),
    Case(specimens.Threads, "reset", LEAK, "threads", 1),
    Case(specimens.Children, "reset", LEAK, "processes", 1),
    Case(specimens.ChildMemory, "reset", LEAK, "child_rss", 50_000),
    Case(specimens.Intermittent, "reset", LEAK, "heap", 100),
    Case(specimens.SceneCache, "reset", LEAK, "heap", 630),
    Case(specimens.MallocPerStep, "step", LEAK, "heap", 48),
    Case(specimens.MallocPerFrame, "render", LEAK, "heap", 1008),
    Case(specimens.MallocPerMake, "lifecycle", LEAK, "heap", 1008),
]
SIMULATOR_LEAKS = [
    Case(simulators.Curriculum, "reset", LEAK, "heap", 100_000),
    Case(simulators.Curriculum, "step", LEAK, "heap", 5000),
    Case(simulators.ShortCurriculum, "reset", LEAK, "heap", 344),
    Case(simulators.RandomLevels, "reset", LEAK, "heap", 2016),
    Case(simulators.LazyRenderer, "lifecycle", LEAK, "heap", 100_000),
    Case(simulators.LazySolver, "lifecycle", LEAK, "heap", 20_000),
    Case(simulators.Wreckage, "step", LEAK, "heap", 100),
    Case(simulators.LogHandler, "lifecycle", LEAK, "heap"),
    Case(simulators.ExitHook, "lifecycle", LEAK, "heap", 4200),
    Case(simulators.CachedMethod, "lifecycle", LEAK, "heap"),
    Case(simulators.ContactArray, "reset", LEAK, "heap", seconds=8),
    Case(simulators.PhysicsThread, "reset", LEAK, "heap", 5008),
    Case(simulators.BlockAllocator, "reset", LEAK, "mapped or rss", 20_000),
    Case(simulators.VirtualMachine, "reset", LEAK, "rss", 32_768),
    Case(simulators.OldScenes, "reset", LEAK, "garbage", 2e6),
    Case(simulators.SlowOldScenes, "reset", LEAK, "garbage", 4e5),
    Case(simulators.RecordedClips, "step", LEAK, "garbage", 1e5),
    Case(simulators.BodiesInCycles, "reset", LEAK, "garbage", seconds=3),
    Case(simulators.Clients, "reset", LEAK, "garbage"),
    Case(simulators.EpisodeLog, "step", LEAK, "heap", 1050),
    Case(simulators.LoaderThreads, "reset", LEAK, "freed", 3e7, seconds=3),
    Case(outside.FrameFile, "reset", LEAK, "unmapped", 32_768),
    Case(outside.CameraBlocks, "reset", LEAK, "unmapped", 32_768),
    Case(outside.ScreenSegments, "reset", LEAK, "unmapped", 32_768),
    Case(outside.SlowEngine, "reset", LEAK, "child_rss", 1050, seconds=8),
    Case(outside.EngineBehindAScript, "reset", LEAK, "child_rss", 512, seconds=3),
    Case(outside.EngineDescriptors, "reset", LEAK, "child_descriptors", 1),
    Case(outside.EngineThreads, "reset", LEAK, "child_threads", 1),
    Case(outside.EngineReplays, "reset", LEAK, "unmapped", 16_384),
    Case(outside.Zombies, "reset", LEAK, "processes", 1),
    Case(outside.lander_workers, "reset", LEAK, "child_rss", 3300, seconds=3),
]
LEAKS = SPECIMEN_LEAKS + SIMULATOR_LEAKS
TWINS = [
    Case(leak.env, leak.scenario, ("flat",) if leak in SPECIMEN_LEAKS else PASS) for leak in LEAKS
]
LOOK_ALIKES = [
    Case(specimens.WarmUp, "step", ("bounded",)),
    Case(specimens.RingBuffer, "step", ("bounded",)),
    Case(specimens.Sawtooth, "step", ("bounded",)),
    Case(specimens.LazyPages, "step", ("bounded",)),
    Case(specimens.LazyZeros, "step", ("bounded",)),
    Case(specimens.LongEpisode, "step", ("inconclusive",)),
    Case(specimens.FreedButKept, "reset", PASS),
    Case(specimens.SceneBySeed, "reset", PASS),
    Case(specimens.Cycles, "step", ("flat",)),
    Case(simulators.YoungScenes, "reset", ("flat",)),
    Case(simulators.OldButSmall, "reset", PASS),
    Case(simulators.Planner, "lifecycle", PASS),
    Case(simulators.CollectsItself, "reset", PASS),
    Case(simulators.LargeWorkingSet, "reset", PASS, seconds=5),
    Case(outside.MappedDataSet, "reset", ("flat",)),
    Case(outside.SharedRing, "reset", PASS),
    Case(outside.RestartedEngine, "reset", PASS),
    Case(outside.EngineWithABuffer, "reset", ("bounded",)),
    Case(simulators.TextureCache, "reset", PASS),
    Case(outside.cart_pole_workers, "step", PASS),
]
