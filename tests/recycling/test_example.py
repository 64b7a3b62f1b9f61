import re
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_the_example_keeps_its_budget_and_its_curriculum_through_a_crash():
    command = [sys.executable, ROOT / "examples" / "recycled.py"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "episode 50 was cut short: the worker was killed by SIGABRT" in printed
    reports = re.findall(r"episode (\d+): level \1, (\d+) MB", printed)
    assert len(reports) == 6
    assert all(int(megabytes) <= 201 for _, megabytes in reports)
