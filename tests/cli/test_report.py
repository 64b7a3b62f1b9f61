import copy
import functools
import json
import operator
import os
import subprocess
from pathlib import Path

import pytest

from leakfree_envs.cli.main import main
from leakfree_envs.processes.starting import python_command
from tests.processes import started
from tests.support import require_programs

# Written by the first release. Never edit it: every later release must open it as it is.
STORED = Path(__file__).with_name("soak_format_1.json")
DOCUMENT = json.loads(STORED.read_text())
HOSTILE = '</title><img src=x onerror="document.title=1">[red]:bug:[/red]\x1b[2J\ud800'


@pytest.fixture
def report(tmp_path, capsys):
    def run(content, *arguments):
        file = tmp_path / "saved.json"
        file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        status = main(["report", str(file), *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run


def changed(*path_and_value):
    *path, key, value = path_and_value
    document = copy.deepcopy(DOCUMENT)
    functools.reduce(operator.getitem, path, document)[key] = value
    return document


def with_hostile_text():
    document = changed("machine", "processor", HOSTILE)
    for result in document["results"][:2]:
        result.update(target=HOSTILE, scenario=HOSTILE, message=HOSTILE, detail=HOSTILE)
    return document


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_the_first_release_opens(report, encoding):
    status, printed = report(STORED.read_text().encode(encoding))
    rows = {line.split()[0]: line.split()[1:] for line in printed.splitlines()[2:6]}
    assert status == 0
    assert rows == {
        "CartPole-v1": ["0", "B", "flat"],
        "LunarLander-v3": ["1.64", "KB", "leak"],
        "envs.py:Logging": ["1", "descriptor", "leak"],
        "Nowhere-v0": ["error"],
    }
    assert "lunar_lander.py:412" in printed


def test_unknown_fields_are_ignored_and_most_are_optional(report):
    result = {"target": "A", "scenario": "reset", "verdict": "flat", "colour": "blue"}
    assert report({"format": 1, "results": [result], "later": []})[0] == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (STORED.read_bytes()[:900], "is damaged or is not JSON"),
        (b"\x89PNG\r\n", "is damaged or is not JSON"),
        (b"[" * 100_000, "is damaged or is not JSON"),
        ([1, 2], "not written by leakfree"),
        (changed("format", 2), "upgrade leakfree-envs"),
        (changed("kind", "profile"), "upgrade leakfree-envs"),
        (changed("results", None), "results should be a list"),
        (changed("results", 1, "verdict", "fine"), "results[1].verdict is unknown"),
        (changed("results", 1, "bytes_per_op", "a lot"), "bytes_per_op should be a number"),
        (changed("results", 1, "bytes_per_op", float("nan")), "bytes_per_op is out of range"),
        (changed("results", 0, "samples", "heap", [1]), "has lost some of its values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_newer_file_is_refused_in_one_line(report, content, message):
    status, printed = report(content)
    assert status == 2
    assert message in printed
    assert printed.count("\n") == 1


def test_no_value_in_any_field_causes_a_traceback(report, tmp_path):
    brief = changed("results", DOCUMENT["results"][2:3])
    places = [(brief, key) for key in brief]
    places += [(brief["results"][0], key) for key in brief["results"][0]]
    for holder, key in places:
        original = holder[key]
        for holder[key] in (None, "x", -1, [], {"x": [None]}):
            for arguments in ([], ["--html", tmp_path / "page.html"]):
                assert "Traceback" not in report(brief, *arguments)[1], (key, holder[key])
        holder[key] = original


def test_a_missing_file_and_an_overwrite_are_refused(report, tmp_path, capsys):
    assert main(["report", str(tmp_path / "none.json")]) == 2
    assert "No such file" in capsys.readouterr().err
    assert report(DOCUMENT, "--html", tmp_path / "saved.json")[0] == 2
    assert json.loads((tmp_path / "saved.json").read_text()) == DOCUMENT


def test_text_stays_text_in_the_terminal(report):
    _, printed = report(with_hostile_text())
    assert r"[red]:bug:[/red]\x1b[2J\ud800" in printed
    assert "\x1b" not in printed


def test_an_ascii_locale_and_a_closed_pipe(tmp_path):
    file = tmp_path / "saved.json"
    file.write_text(json.dumps(changed("results", 0, "target", "Caf\xe9-v0")))
    command = python_command("leakfree_envs.cli.main", "report", str(file))
    printed = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert rb"Caf\xe9-v0" in printed
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0


def test_the_page_overlays_the_targets_and_needs_nothing_else(report, tmp_path):
    page = tmp_path / "page.html"
    assert report(DOCUMENT, "--html", page) == (0, "")
    heap, descriptors = page.read_text().split("<svg")[1:]
    assert heap.count("<polyline") == descriptors.count("<polyline") == 3
    assert not any(mark in page.read_text() for mark in ("<script", "src=", "href=", "url("))


@pytest.mark.slow
def test_text_stays_text_in_a_browser(report, tmp_path):
    require_programs(browser := "chromium")
    page = tmp_path / "page.html"
    report(with_hostile_text(), "--html", page)
    command = [browser, "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--dump-dom", page.as_uri()]
    with started(command, stdout=subprocess.PIPE, text=True) as process:
        shown, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    assert "<title>leakfree soak</title>" in shown
    assert "&lt;img src=x" in shown
    assert "<img" not in shown
    assert "<polyline" in shown
