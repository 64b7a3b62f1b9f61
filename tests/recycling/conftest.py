import gc
from pathlib import Path

import cloudpickle
import psutil
import pytest


def _holdings():
    this = psutil.Process()
    return {
        "processes": {child.pid for child in this.children(recursive=True)},
        "descriptors": this.num_fds(),
        "shared memory": Path("/proc/self/maps").read_text().count("memfd:leakfree"),
    }


@pytest.fixture(autouse=True)
def nothing_left_behind():
    """Every test in this folder also checks that its workers are cleared away."""
    gc.collect()
    before = _holdings()
    yield
    assert _holdings() == before


@pytest.fixture(autouse=True)
def tests_travel_by_value(request):
    """As a script's classes do. Otherwise each worker would import the test module, and pytest."""
    cloudpickle.register_pickle_by_value(request.module)
    yield
    cloudpickle.unregister_pickle_by_value(request.module)
