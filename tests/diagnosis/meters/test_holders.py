"""Who holds what grows. All the cases share one fresh process, whose heap is small."""

import json

import pytest

from tests.support import run_python

pytestmark = pytest.mark.slow

PROGRAM = """
import atexit, collections, functools, gc, json, logging, sys, threading, types
from leakfree_envs.diagnosis.meters import heap_walk
from leakfree_envs.diagnosis.meters.holders import Census, worth_telling

class Node:
    __slots__ = ("previous", "load")
    def __init__(self, previous):
        self.previous, self.load = previous, bytes(1000)

class Scene:
    def __init__(self):
        self.parts = [types.SimpleNamespace(scene=self, pixels=bytearray(1000))]

class Meddler(type):
    def __hash__(cls): raise SystemExit("hashed")
    def __eq__(cls, other): raise SystemExit("compared")

class Touchy(list, metaclass=Meddler):
    def __getattribute__(self, name): raise SystemExit("asked for " + name)
    def __len__(self): raise SystemExit("measured")
    def __sizeof__(self): raise SystemExit("sized")

log = logging.getLogger("train")
stats = types.SimpleNamespace(
    losses=[], episodes={}, head=None, video=bytearray(), text=b"", touchy=Touchy(),
    by_task={task: [] for task in range(100)}, replay=collections.deque(maxlen=9999),
)

def worker():
    history = []
    while True:
        if turn.acquire():
            history.append(bytes(1000))
            done.release()
turn, done = threading.Semaphore(0), threading.Semaphore(0)
threading.Thread(target=worker, daemon=True).start()

GROW = {
    "list": lambda n: stats.losses.append(bytearray(1000)),
    "dict": lambda n: stats.episodes.__setitem__(n, [bytes(1000)]),
    "handlers": lambda n: log.addHandler(logging.StreamHandler()),
    "many lists": lambda n: stats.by_task[n % 50].append(bytes(1000)),
    "deque": lambda n: stats.replay.appendleft(bytes(1000)),
    "chain": lambda n: setattr(stats, "head", Node(stats.head)),
    "buffer": lambda n: stats.video.extend(bytes(1000)),
    "copied": lambda n: setattr(stats, "text", stats.text + bytes(1000)),
    "frame": lambda n: (turn.release(), done.acquire()),
    "native": lambda n: atexit.register(functools.partial(len, bytes(1000))),
    "touchy": lambda n: list.append(stats.touchy, bytes(1000)),
    "nothing": lambda n: [bytes(1000)],
    "garbage": lambda n: (gc.disable(), Scene()),
}

def holders(grow):
    gc.collect()
    for n in range(100):
        grow(n)
    census = Census()
    for n in range(100, 400):
        grow(n)
    found = census.growth()
    return {**worth_telling(found, 300_000), "complete": found["complete"]}

found = {name: holders(grow) for name, grow in GROW.items()}
for _ in range(500):
    Scene()
census = Census()
found["old garbage"] = worth_telling(census.growth(), 300_000)
del census
gc.enable()
heap_walk.MOST_OBJECTS = 100_000
data_set = [[n] for n in range(200_000)]
found["crowded"] = holders(GROW["list"])
found["huge"] = holders(lambda n: data_set.append(bytes(1000)))
found["settings"] = [sys.getswitchinterval(), gc.isenabled()]
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def found():
    return json.loads(run_python(PROGRAM))


@pytest.mark.parametrize(
    ("case", "path"),
    [
        ("list", "__main__: stats.losses (list) → bytearray"),
        ("dict", "__main__: stats.episodes (dict) → list"),
        ("handlers", "__main__: log.handlers (list) → StreamHandler"),
        ("many lists", "__main__: stats.by_task[…] (list) → bytes"),
        ("deque", "__main__: stats.replay (deque) → bytes"),
        ("chain", "__main__: stats.head.previous.previous…"),
        ("buffer", "__main__: stats.video → bytearray"),
        ("copied", "__main__: stats.text → bytes"),
        ("frame", "<string>, in worker(): history (list) → bytes"),
        ("native", "native code: partial.args[…] → bytes"),
        ("touchy", "__main__: stats.touchy (Touchy) → bytes"),
        ("garbage", "garbage in cycles: Scene.parts[…].scene → Scene, with bytearray"),
        ("crowded", "__main__: stats.losses (list) → bytearray"),
        ("huge", "__main__: data_set (list) → bytes"),
    ],
)
def test_the_holder_is_named_and_sized(found, case, path):
    first = found[case]["holders"][0]
    assert first["path"].startswith(path)
    if case != "handlers":
        assert 250_000 < first["bytes"] < 700_000
        assert len(found[case]["holders"]) == 1


def test_what_is_freed_has_no_holder(found):
    assert found["nothing"] == {"holders": [], "types": [], "complete": True}
    assert found["old garbage"]["holders"] == []


def test_the_types_that_grow_are_counted(found):
    for case in ("list", "crowded"):
        assert (found[case]["types"][0]["type"], found[case]["types"][0]["count"]) == (
            "bytearray",
            300,
        )


def test_a_walk_that_was_cut_short_says_so(found):
    assert (found["list"]["complete"], found["crowded"]["complete"]) == (True, False)


def test_a_deque_tells_its_capacity(found):
    assert found["deque"]["holders"][0]["capacity"] == 9999


def test_the_interpreters_settings_are_restored(found):
    assert found["settings"] == [0.005, True]


@pytest.mark.slow
def test_a_census_disturbs_no_thread_that_resizes_what_it_is_building():
    code = """
        import threading, time, weakref
        import numpy as np
        from leakfree_envs.diagnosis.meters.holders import Census

        def look():
            for _ in range(3):
                time.sleep(0.05)
                Census().growth()

        def work():
            freed_on = set()
            while looking.is_alive() or not freed_on:
                tuple(time.sleep(0) for _ in range(30))  # which fails if another refers to it
                array = np.zeros(3)
                weakref.finalize(array, lambda: freed_on.add(threading.current_thread().name))
                box = [np.zeros(3)]
                time.sleep(0.001)
                box[0].resize(6)  # as does this
            del array
            print(freed_on)

        (looking := threading.Thread(target=look)).start()
        work()
    """
    assert run_python(code) == "{'MainThread'}\n"


def test_a_list_is_named_once_when_others_of_its_entries_type_are_in_use():
    program = """
from leakfree_envs.diagnosis.meters.holders import Census
kept, in_use = [bytearray(1000), bytearray(1000)], []
census = Census()
kept += [bytearray(1000) for _ in range(100)]
in_use = [bytearray(20_000) for _ in range(10)]
print(*(holder["path"] for holder in census.growth()["holders"]), sep="\\n")
"""
    paths = [path for path in run_python(program).splitlines() if "kept" in path]
    assert len(paths) == 1
    assert paths[0].endswith("kept (list) → bytearray")


TRAINING = """
import json, torch
from leakfree_envs.diagnosis.meters.holders import Census, worth_telling

weights = torch.ones(1000, requires_grad=True)
losses, episode, inputs = [], [], None

def forward():
    return (weights * torch.ones(1000)).sum()  # its graph saves the second factor

def learn():
    losses.append(forward())
    losses[-1].backward()

def holders(grow, leaked, unfinished=lambda: None):
    losses.clear(), episode.clear()
    for _ in range(10):
        grow()
    census = Census()
    for _ in range(100):
        grow()
    unfinished()
    return [holder["path"] for holder in worth_telling(census.growth(), leaked)["holders"]]

def keep_inputs():
    global inputs
    inputs = [inputs, torch.ones(10_000)]
    learn()

def add_up_a_loss():
    episode.append(sum(forward() for _ in range(200)))

def act():
    episode.extend(torch.ones(1) for _ in range(200))

print(json.dumps({
    "never learnt from": holders(lambda: losses.append(forward()), 500_000),
    "a graph in use": holders(learn, 500_000, add_up_a_loss),
    "tensors in use": holders(learn, 5_000_000, act),
    "a larger leak": holders(keep_inputs, 4_500_000),
}))
"""


@pytest.fixture(scope="module")
def in_training():
    pytest.importorskip("torch")
    return json.loads(run_python(TRAINING))


@pytest.mark.parametrize("case", ["never learnt from", "a graph in use", "tensors in use"])
def test_a_list_of_losses_comes_before_the_other_tensors(in_training, case):
    assert in_training[case][0] == "__main__: losses (list) → Tensor, with its graph"


def test_a_list_of_losses_does_not_hide_a_larger_leak_of_tensors(in_training):
    assert in_training["a larger leak"][0].startswith("__main__: inputs")


HABITS = """
import gc, json, types, numpy as np, torch
from leakfree_envs.diagnosis.meters.holders import Census, worth_telling

weights, table = torch.ones(10, requires_grad=True), torch.ones(1000, 1000)
agent = types.SimpleNamespace(loss_sum=torch.tensor(0.0), kept=[])

def holders(grow):
    agent.loss_sum, agent.kept = torch.tensor(0.0), []
    gc.collect()
    for _ in range(5):
        grow()
    census = Census()
    for _ in range(40):
        grow()
    return worth_telling(census.growth(), 1_000_000)["holders"]

def add(loss):
    agent.loss_sum += loss

def drop_a_model():
    model = torch.nn.Linear(500, 500)
    model.me = [model]

gc.disable()
print(json.dumps({
    "sum": holders(lambda: add(weights.sum())),
    "detached sum": holders(lambda: add(weights.sum().detach())),
    "tensor views": holders(lambda: agent.kept.append(torch.ones(250_000)[:4])),
    "through numpy": holders(lambda: agent.kept.append(torch.ones(250_000)[:4].numpy())),
    "array views": holders(lambda: agent.kept.append(np.ones(125_000)[:4])),
    "views of one table": holders(lambda: agent.kept.append(table[:4])),
    "models": holders(drop_a_model),
}))
"""


@pytest.fixture(scope="module")
def habits():
    pytest.importorskip("torch")
    return json.loads(run_python(HABITS))


def test_a_summed_loss_is_named_with_its_graph(habits):
    [holder] = habits["sum"]
    assert holder["path"] == "__main__: agent.loss_sum → Tensor, with its graph"
    assert (holder["count"], holder["habit"], habits["detached sum"]) == (40, "graph", [])


@pytest.mark.parametrize("case", ["tensor views", "through numpy", "array views"])
def test_a_view_is_sized_by_what_it_keeps_alive(habits, case):
    holder = habits[case][0]
    assert (holder["bytes"], holder["habit"]) == (pytest.approx(40e6, rel=0.01), "view")
    assert all(one["bytes"] < 100_000 for one in habits["views of one table"])


def test_old_models_in_cycles_are_named_and_sized(habits):
    holder = habits["models"][0]
    assert holder["path"] == "garbage in cycles: Linear.me[…] → Linear, with Parameter"
    assert (holder["bytes"], holder["habit"]) == (pytest.approx(40e6, rel=0.05), "garbage")
