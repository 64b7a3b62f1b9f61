"""MetaDrive's reproducer shows each leak, and next to nothing once the diff is applied."""

import pytest

from tests.patches.harness import PATCHES, patched_copy, reproduce
from tests.support import run_python

pytestmark = pytest.mark.metadrive


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    diff = (PATCHES / "metadrive/fix.diff").read_text()
    return patched_copy("metadrive", diff, tmp_path_factory.mktemp("libraries"))


def test_the_diff_flattens_the_reproducer(mended):
    stock = reproduce("metadrive/reproduce.py")
    patched = reproduce("metadrive/reproduce.py", libraries=mended)
    assert (
        stock.keys()
        == patched.keys()
        == {"physics", "stored maps", "store_map=False", "multi-agent"}
    )
    for case in stock:
        assert stock[case] > 50_000
        assert patched[case] < 0.05 * stock[case]


def test_the_run_time_fix_leaves_a_mended_copy_alone(mended):
    code = f"""
        import sys, warnings
        sys.path.insert(0, {str(mended)!r})
        import metadrive, leakfree_envs
        with warnings.catch_warnings(record=True) as caught:
            print(leakfree_envs.patch("metadrive"), caught[0].message)
    """
    assert run_python(code).startswith("[] leakfree_envs did not apply its 'metadrive' fix")


def test_a_fork_with_the_same_version_is_known_by_its_code(tmp_path):
    diffs = (PATCHES / "metadrive/fix.diff").read_text().split("--- ")
    [of_the_terrain] = [f"--- {diff}" for diff in diffs if "/terrain.py" in diff]
    printed = run_python(f"""
        import sys, warnings
        sys.path.insert(0, {str(patched_copy("metadrive", of_the_terrain, tmp_path))!r})
        import metadrive, leakfree_envs
        with warnings.catch_warnings(record=True) as caught:
            print(leakfree_envs.patch("metadrive"), caught[0].message)
    """)
    assert printed.startswith("[] ")
    assert "Terrain._generate_collision_mesh has changed: it now uses removeNode" in printed
