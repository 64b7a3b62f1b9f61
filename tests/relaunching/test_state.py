"""What a checkpoint holds comes back as it was, or is refused at the first offer."""

import collections
import multiprocessing
import sys
import threading
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs import CheckpointError, Checkpoints
from leakfree_envs.relaunching import arrays
from tests.public.samples import play

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def again(tmp_path):
    def again(state):
        with Checkpoints(tmp_path) as checkpoints:
            checkpoints.load(), checkpoints.offer(state), checkpoints.save(state)
        return Checkpoints.peek(tmp_path)

    return again


def generated_views(random, wrap=None):
    """Arrays of any layout, many of which overlap."""
    views = []
    for _ in range(3):
        shape = random.integers(1, 7, random.integers(0, 4))
        dtype = random.choice(["u1", "i2", "f4", "f8", "c16"])
        whole = np.asarray(random.integers(0, 100, shape), dtype, random.choice(["C", "F"]))
        for _ in range(random.integers(1, 5)):
            view = whole
            for axis in range(whole.ndim * random.integers(2)):
                start, step = random.integers(whole.shape[axis]), random.choice([1, 1, 2, -1, -2])
                view = view[(slice(None),) * axis + (slice(start, None, step),)]
            change = [np.transpose, np.atleast_2d, lambda a: a[...], lambda a: a]
            view = change[random.integers(4)](view)
            if random.random() < 0.15:
                view = np.broadcast_to(view, (2, *view.shape))
            can_wrap = wrap and view.flags.writeable and min(view.strides, default=0) >= 0
            views.append(wrap(view) if can_wrap and random.random() < 0.6 else view)
    return views


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_generated_views_behave_as_the_originals(again, library):
    torch = pytest.importorskip("torch") if library == "torch" else None
    random = np.random.default_rng(0)
    originals = [v for _ in range(150) for v in generated_views(random, torch and torch.from_numpy)]
    copies = again(originals)
    assert list(map(type, copies)) == list(map(type, originals))
    pairs = [tuple(map(np.asarray, pair)) for pair in zip(originals, copies, strict=True)]
    for number, (original, copy) in enumerate(pairs):
        assert (copy.dtype, copy.flags.writeable) == (original.dtype, original.flags.writeable)
        assert copy.flags.aligned and copy.flags.f_contiguous == original.flags.f_contiguous
        for view in (original, copy) if original.flags.writeable else ():
            view += number % 7
    assert all(np.array_equal(original, copy) for original, copy in pairs)


class Tagged(np.ndarray):
    pass


def test_other_kinds_of_array(again):
    tagged = np.arange(3).view(Tagged)
    tagged.tag = "kept"
    originals = [
        np.array([(1, 2.0)], [("a", "i4"), ("b", ">f8")]),
        np.array(["2020-01-01"], "datetime64[D]"),
        np.array([{"an": "object"}]),
        np.array(["text"]),
        np.empty((0, 3)),
        np.ma.masked_less([1, 2, 3], 2),
        np.concatenate([np.zeros(70_000), [1], np.zeros(9)]),
        tagged,
    ]
    copies = again(originals)
    assert list(map(repr, copies)) == list(map(repr, originals))
    assert copies[-2].sum() == 1 and copies[-2].flags.owndata and copies[-1].tag == "kept"


def test_views_of_objects_still_share(again):
    whole = np.array([[1, "a"], [None, 2.0]], object, order="F")
    whole, view = again([whole, whole[::-1, 1]])
    whole[0, 1] = "b"
    assert view.tolist() == [2.0, "b"]


def test_torch_keeps_a_gradients_hooks(again):
    torch = pytest.importorskip("torch")
    weight = torch.nn.Parameter(torch.ones(1))
    weight.register_hook(lambda gradient: gradient * weight.detach() / 4)
    weight.register_post_accumulate_grad_hook(lambda own: own.grad.neg_() and None)
    copy = again(weight)
    copy.data.fill_(2), copy.sum().backward()
    assert copy.grad.tolist() == [-0.5]


def test_torch_keeps_gradients_shared_storage_and_its_generator(again, tmp_path):
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    model(torch.rand(3, 2)).sum().backward()
    whole = torch.arange(6, dtype=torch.bfloat16)
    others = [whole, whole[2:], whole.view(torch.int16), torch.ones(2).share_memory_()]
    state = again([model, model.state_dict(), torch.eye(2).to_sparse(), torch.ones(0), *others])
    expected = torch.rand(2)
    copy, views, sparse, _, whole, tail, bits, shared = state
    assert torch.equal(copy[0].weight.grad, model[0].weight.grad)
    copy[1].running_mean.fill_(7), whole.zero_()
    assert views["1.running_mean"].tolist() == [7, 7] and not (tail.any() or bits.any())
    assert shared.is_shared() and sparse.to_dense().trace() == 2
    assert copy[0].weight.data_ptr() % 64 == 0
    Checkpoints(tmp_path).load()
    assert torch.equal(torch.rand(2), expected)


def test_torchs_path_for_a_gpu_played_by_the_cpu(again, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(arrays, "str", lambda device: f"{device}:0", raising=False)
    monkeypatch.setattr(arrays, "_DEVICE_CHUNK", 2 * arrays._CHUNK)
    whole, other = torch.rand(100_000), torch.zeros(50_000)
    copies = again([whole, whole[5:], other, np.arange(3)])
    assert torch.equal(copies[0], whole) and torch.equal(copies[2], other)
    assert copies[1].data_ptr() == copies[0].data_ptr() + 20 and copies[3].sum() == 3


def test_jax_arrays_keep_their_types(program):
    pytest.importorskip("jax")
    program.write("""
        import jax, jax.numpy as jnp, leakfree_envs
        state = [jnp.ones(10**6, "bfloat16"), jnp.full(10**6, 2.0), jax.random.key(1)]
        leakfree_envs.Checkpoints("run").save(state)
        for original, copy in zip(state, leakfree_envs.Checkpoints.peek("run")):
            print(jax.typeof(copy) == jax.typeof(original), (copy == original).all())
    """)
    assert program.run() == "True True\n" * 3


@pytest.mark.parametrize("task", ["CarRacing", "LunarLander", "BipedalWalker"])
def test_batch_envs_go_on_in_mid_episode(again, task):
    envs = [gym.make(f"LeakFreeBatch/{task}-v3"), gym.make_vec(f"LeakFreeBatch/{task}-v3", 2)]
    for env in envs:
        play(env, 10, seed=1)
    for env, copy in zip(envs, again(envs), strict=True):
        assert play(copy, 30) == play(env, 30)
        env.close(), copy.close()


@pytest.mark.parametrize(
    "make",
    [
        "np.ones(10**8, np.uint8)",
        "np.ones((10**4, 2 * 10**4), np.uint8)[:, ::2]",
        "b'x' * 10**8",
        pytest.param("__import__('torch').ones(25 * 10**6)", id="torch"),
        pytest.param("__import__('jax.numpy').numpy.ones(25 * 10**6, 'f4') + 1", id="jax"),
    ],
)
def test_a_large_array_is_written_without_a_second_copy(program, make):
    for library in {"torch", "jax"}.intersection(make.replace(".", "'").split("'")):
        pytest.importorskip(library)
    program.write(f"""
        import pickle, numpy as np, leakfree_envs

        def peak_of(work):
            def peak():
                status = Path("/proc/self/status").read_text()
                return 1024 * int(status.split("VmHWM:")[1].split()[0])
            Path("/proc/self/clear_refs").write_text("5")
            before = peak()
            work()
            return peak() - before

        state, checkpoints = {make}, leakfree_envs.Checkpoints("run")
        getattr(state, "block_until_ready", int)()
        print(peak_of(lambda: checkpoints.save(state)), peak_of(lambda: pickle.dumps(state)))
    """)
    ours, pickles = map(int, program.run().split())
    assert ours < 15e6 and pickles > 90e6


def test_the_unused_part_of_a_buffer_takes_neither_disk_nor_memory(program):
    program.write("""
        import numpy as np, psutil, leakfree_envs
        checkpoints = leakfree_envs.Checkpoints("run")
        if (buffer := checkpoints.load()) is None:
            buffer = np.zeros(4 * 10**8, np.uint8)
            buffer[:1000] = 1
            checkpoints.save(buffer)
        print(buffer.sum(), psutil.Process().memory_info().rss < 2e8)
    """)
    assert program.run() == program.run() == "1000 True\n"
    assert (program.folder / "run/checkpoint-000001.zip").stat().st_size < 2e5


SCRIPT = """
    import dataclasses, enum, functools, math, threading, leakfree_envs
    lock, scale = threading.Lock(), 2

    class Mode(enum.Enum):
        FAST = 1

    @functools.cache
    def helper(x):
        return math.sqrt(x) * scale

    @dataclasses.dataclass
    class Agent:
        mode: Mode = Mode.FAST

        def act(self):
            return helper(4)

        def train(self):
            with lock:
                leak.append(b"x" * 5_000_000)

    checkpoints = leakfree_envs.Checkpoints("run")
    state = checkpoints.load() or {"agent": Agent(), "rate": lambda: len(leak) * scale}
    state["agent"].train()
    checkpoints.save(state)
    print(type(state["agent"]) is Agent, state["agent"].mode is Mode.FAST, state["rate"]())
"""


def test_a_scripts_classes_stay_its_own_and_its_leak_stays_behind(program):
    program.write(SCRIPT)
    assert program.run() == program.run() == "True True 2\n"
    assert (program.folder / "run/checkpoint-000002.zip").stat().st_size < 1e5
    notebook = """
        import leakfree_envs
        agent = leakfree_envs.Checkpoints.peek("run")["agent"]
        print(agent, agent.act())
    """
    program.write(notebook, name="evaluate.py")
    printed = program.run(command=[sys.executable, "evaluate.py"])
    assert printed == "Agent(mode=<Mode.FAST: 1>) 4.0\n"


class Holder:
    def __init__(self, value):
        self.value = value


class Forwarding(Holder):
    def __getattr__(self, name):
        return getattr(self.value, name)


class Closing:
    closed = 0

    def __del__(self):
        Closing.closed += 1


def closure_over(secret):
    return lambda: secret


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda _: [1, Holder(threading.Lock())], r"state\['x'\]\[1\]\.value, a _thread.lock"),
        (lambda _: collections.deque([(n for n in ())]), r"state\['x'\]\[0\], a builtins.gen"),
        (lambda _: closure_over(threading.Lock()), "its variable secret"),
        (lambda path: Holder(path.open("w")), r"state\['x'\]\.value, a _io.Text"),
        (lambda path: np.memmap(path, mode="w+", shape=3), "mapped file"),
        (lambda _: multiprocessing.Pipe(), r"\[0\].*connection to another process"),
        (lambda _: gym.make("LunarLander-v3"), r"\.env.*LunarLander: .*only its arguments"),
        (lambda _: gym.make("LeakFreeLunarLander-v0"), "LeakFreeBatch/"),
        (lambda _: Forwarding([]), "saved but not loaded: RecursionError"),
    ],
)
def test_what_cannot_be_saved_fails_at_the_first_offer(tmp_path, make, words):
    with pytest.raises(CheckpointError, match=words):
        Checkpoints(tmp_path / "run").offer({"fine": np.ones(3), "x": make(tmp_path / "file")})
    assert [path.name for path in (tmp_path / "run").iterdir()] == [".checkpoint-lock"]


def test_the_rehearsal_makes_no_copy_that_could_close_the_originals_resources(tmp_path):
    Checkpoints(tmp_path).offer(state := Closing())
    assert state.closed == 0


def test_a_function_from_another_python_is_refused(tmp_path, monkeypatch):
    Checkpoints(tmp_path).save([closure_over(1)])
    monkeypatch.setattr("importlib.util.MAGIC_NUMBER", b"else")
    with pytest.raises(CheckpointError, match="another version of Python"):
        Checkpoints.peek(tmp_path)


def test_a_newer_format_is_refused_and_not_passed_over(tmp_path):
    Checkpoints(tmp_path).save("older")
    with zipfile.ZipFile(tmp_path / "checkpoint-000002.zip", "w") as archive:
        archive.writestr("about.json", '{"format": 2}')
    with pytest.raises(CheckpointError, match=r"format 2.*upgrade"):
        Checkpoints(tmp_path).load()


def test_a_checkpoint_of_format_1_still_opens(program):
    """Made by stored/record.py. Never record it again: add another."""
    (program.folder / "run").mkdir()
    stored = (STORED / "format-1.zip").read_bytes()
    (program.folder / "run/checkpoint-000001.zip").write_bytes(stored)
    printed = program.run(command=[sys.executable, STORED / "record.py", "run"])
    assert printed == (STORED / "format-1.txt").read_text()


def test_a_checkpoint_of_format_1_with_torch_still_opens(program):
    pytest.importorskip("stable_baselines3")
    (program.folder / "run").mkdir()
    stored = (STORED / "format-1-sb3.zip").read_bytes()
    (program.folder / "run/checkpoint-000001.zip").write_bytes(stored)
    printed = program.run(command=[sys.executable, STORED / "record.py", "run", "sb3"])
    assert printed == (STORED / "format-1-sb3.txt").read_text()
