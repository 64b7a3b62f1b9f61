import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import require_programs

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# Stock envs open SDL, and Mesa and BLAS would each start a thread per core.
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
os.environ.setdefault("LP_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail every test that would skip")
    parser.addoption("--list-skips", type=Path, help="write the tests that skipped to this file")


def pytest_terminal_summary(terminalreporter, config):
    if file := config.getoption("--list-skips"):
        skipped = sorted({report.nodeid for report in terminalreporter.stats.get("skipped", ())})
        file.write_text("".join(f"{test}\n" for test in skipped))


def _fail_if_skipped(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipping is not allowed in this run: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


@pytest.fixture(scope="session")
def display():
    """The DISPLAY of a virtual X server."""
    require_programs("Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "2100x900x24", "-nolisten", "tcp"]
    # Without -noreset the server restarts as its last client leaves, and refuses the next.
    with subprocess.Popen(
        [*command, "-noreset"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            number = server.stdout.readline().strip()
            assert number, "Xvfb did not start"
            yield f":{number}"
        finally:
            server.terminate()


@pytest.fixture
def on_disk():
    """A folder whose files aren't memory, as those of /tmp are where that is a tmpfs."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)
