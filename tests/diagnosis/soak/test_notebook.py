"""The soak in a real Jupyter kernel."""

import os
import re
import sys
import textwrap

import psutil
import pytest

from tests.diagnosis.soak.test_results import Output, title_and_rise

pytestmark = pytest.mark.ci

ARM = """\
import gymnasium as gym
import leakfree_envs

class Arm(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def __init__(self, joints=1):
        self.history, self.reach = [], 1 / joints
    def reset(self, *, seed=None, options=None):
        self.history.append(bytearray(3000))
        return 0, {}
    def step(self, action):
        return 0, 0.0, True, False, {}
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    pytest.importorskip("ipykernel")
    from jupyter_client import KernelManager

    folder = tmp_path_factory.mktemp("kernel")
    manager = KernelManager(ip="127.0.0.1", connection_file=str(folder / "connection.json"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=folder, env={**os.environ, "IPYTHONDIR": str(folder)})
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        assert run(client, ARM) == []
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def run(kernel, cell, on_output=lambda content: None):
    """The kind and the content of each message that changes what is under the cell."""
    outputs = []

    def note(message):
        if message["msg_type"] not in ("status", "execute_input"):
            outputs.append((message["msg_type"], message["content"]))
            on_output(message["content"])

    kernel.execute_interactive(textwrap.dedent(cell), output_hook=note, timeout=120)
    return outputs


def test_a_cell_shows_progress_in_one_output_and_then_the_table(kernel):
    cell = 'results = leakfree_envs.soak(Arm, scenarios="reset", duration=1, explain=True); results'
    *progress, (last, result) = run(kernel, cell)
    kinds = [kind for kind, _ in progress]
    assert kinds == ["display_data"] + ["update_display_data"] * (len(kinds) - 1)
    assert len({content["transient"]["display_id"] for _, content in progress}) == 1
    *during, after = (content["data"] for _, content in progress)
    shares = [int(re.search(r'<progress .*value="(\d+)"', one["text/html"])[1]) for one in during]
    assert shares == sorted(shares)
    assert len(set(shares)) > 2
    assert any("explaining Arm reset" in one["text/plain"] for one in during)
    assert re.fullmatch(r"Soaked Arm in [\d:]+\. reset: leak", after["text/plain"])

    assert last == "execute_result"
    line = "Cell In[1], line 9 in reset  self.history.append(bytearray(3000))"
    ((_, single),) = run(kernel, "results[0]")
    for data in (result["data"], single["data"]):
        shown = Output(data["text/html"])
        assert title_and_rise(*shown.charts)[1] > 30
        assert line in shown.text
        assert "env.unwrapped.history (list)" in shown.text
        assert line in data["text/plain"]
        assert "\\n" not in data["text/plain"]
        assert "\x1b" not in data["text/plain"]


def test_a_cells_function_is_told_by_the_global_that_it_fills(kernel):
    cell = """
        kept = []
        leakfree_envs.soak(
            lambda: kept.append(bytes(1000)), scenarios="call", duration=0.5, explain=True
        )[0]
    """
    *_, (_, result) = run(kernel, cell)
    assert re.search(r"^ +kept \(list\) → bytes", result["data"]["text/plain"], re.MULTILINE)


def test_an_error_names_the_cells_line(kernel):
    cell = 'leakfree_envs.soak(lambda: Arm(joints=0), scenarios="reset")'
    *_, (_, result) = run(kernel, cell)
    stack = "Cell In[1], line 7, in __init__\n    self.history, self.reach = [], 1 / joints"
    assert stack in Output(result["data"]["text/html"]).text


def test_an_interrupt_shows_the_results_so_far_and_leaves_no_worker(kernel):
    process, workers = psutil.Process(kernel.parent.provisioner.pid), []

    def interrupt_once_it_has_samples(content):
        if not workers and re.match(r"[1-9]\d*%", content.get("data", {}).get("text/plain", "")):
            workers.extend(process.children(recursive=True))
            kernel.parent.interrupt_kernel()

    cell = 'leakfree_envs.soak("CartPole-v1", scenarios="reset,step", duration=60)'
    *_, (_, shown), (_, error) = run(kernel, cell, interrupt_once_it_has_samples)
    assert error["ename"] == "KeyboardInterrupt"
    output = Output(shown["data"]["text/html"])
    assert output.text.startswith("Interrupted: these are the results so far.")
    assert "CartPole-v1, reset" in output.text
    assert len(output.charts) == 1
    assert workers
    assert [worker for worker in workers if worker.is_running()] == []
    assert process.children() == []
