"""Recycling on a POSIX system that isn't Linux. This hides what macOS lacks: it runs on Linux."""

from tests.support import run_python

AS_ON_MACOS = """
# The libraries load first, since each has its own code for each system.
import cloudpickle, gymnasium, psutil
import os, select, socket, sys, sysconfig

sysconfig.get_config_vars()
vars(os).pop("memfd_create", None)
del socket.MSG_NOSIGNAL, psutil.RLIMIT_NOFILE, psutil.Process.rlimit
select.PIPE_BUF, sys.platform = 512, "darwin"

from leakfree_envs.processes import descendants

descendants._KERNEL_LISTS_CHILDREN, descendants.read_proc = False, lambda pid, name: b""
"""


def test_workers_are_measured_and_replaced_without_what_only_linux_has(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(AS_ON_MACOS)
    printed = run_python(
        """
        import sys, leakfree_envs
        from leakfree_envs.processes import channel
        from tests.recycling.envs import MB, Walk, episodes

        assert channel._LONGEST_NOTICE < 512
        with leakfree_envs.Recycled(Walk, max_memory=None, prewarm=False) as env:
            budget = env.stats.memory + 50 * MB
        with leakfree_envs.Recycled(lambda: Walk(10 * MB), budget, resume=True) as env:
            assert episodes(env, 8) == episodes(Walk(), 8)
            env.reset()
            env.arm("kill")
            print(env.step(0)[4]["worker_failure"])
            print(env.stats.recycles > 0, env.run(lambda core: sys.platform))
        """,
        env={"PYTHONPATH": str(tmp_path)},
    )
    assert "killed by SIGKILL" in printed
    assert printed.endswith("True darwin\n")
