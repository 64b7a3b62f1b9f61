import gc
from pathlib import Path

import cloudpickle
import psutil
import pytest


def _holdings():
    this = psutil.Process()
    segments = Path("/proc/self/maps").read_text().count("memfd:leakfree")
    return {child.pid for child in this.children(recursive=True)}, this.num_fds(), segments


@pytest.fixture(scope="package", autouse=True)
def quick_collections():
    """The other tests' objects would make the collection before each test slow."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def nothing_left_behind():
    """Every test in this folder also checks that its workers are cleared away."""
    gc.collect()
    processes, descriptors, segments = _holdings()
    yield
    processes_now, descriptors_now, segments_now = _holdings()
    assert processes_now <= processes
    assert descriptors_now <= descriptors
    assert segments_now <= segments


@pytest.fixture(autouse=True)
def tests_travel_by_value(request):
    """As a script's classes do. Otherwise each worker would import the test module, and pytest."""
    cloudpickle.register_pickle_by_value(request.module)
    yield
    cloudpickle.unregister_pickle_by_value(request.module)
