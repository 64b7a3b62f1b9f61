"""format_1.json is a real watch, which every later release must open."""

import copy
import json
import subprocess
from pathlib import Path

import pytest

from leakfree_envs.cli.main import main
from leakfree_envs.diagnosis.reports import watch_document, watch_report
from leakfree_envs.diagnosis.reports.documents import DocumentError
from tests.support import require_programs

STORED = Path(__file__).with_name("format_1.json")
DOCUMENT = json.loads(STORED.read_text())
MARKUP = "<script>document.title='run'</script>[red]\x1b[2J"


def with_markup(tmp_path):
    document = copy.deepcopy(DOCUMENT)
    document["command"] = document["processes"][0]["command"] = MARKUP
    (tmp_path / "run.json").write_text(json.dumps(document))
    return str(tmp_path / "run.json")


def test_a_stored_watch_opens(capsys):
    assert main(["report", str(STORED)]) == 0
    printed = capsys.readouterr().out
    assert printed.count(") grows by ") == 1
    assert "(child 3 of " in printed
    assert "memory runs out in" in printed
    assert "leakfree run --relaunch" in printed


def test_users_text_stays_text_in_the_terminal(tmp_path, capsys):
    assert main(["report", with_markup(tmp_path)]) == 0
    assert "</script>[red]\\x1b[2J" in capsys.readouterr().out


@pytest.mark.slow
def test_chromium_shows_the_curves_and_runs_no_script(tmp_path):
    require_programs("chromium")
    page = tmp_path / "run.html"
    assert main(["report", with_markup(tmp_path), "--html", str(page)]) == 0
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile"]
    command = [*browser, *offline, "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert dom.count("<polyline") == 1 + len(DOCUMENT["processes"])
    assert "<title>leakfree watch</title>" in dom
    assert "<script" not in dom
    assert "&lt;script&gt;" in dom


@pytest.mark.parametrize("junk", ["missing", None, "x", [], {}, -1, 1e300, True, ["x"]])
def test_any_damaged_field_is_refused_or_shown(junk):
    document = copy.deepcopy({**DOCUMENT, "processes": DOCUMENT["processes"][:1]})
    total, [process] = document["total"], document["processes"]
    refused = 0
    for fields in (document, document["limit"], total, process, process["samples"]):
        for name, intact in list(fields.items()):
            fields[name] = junk
            if junk == "missing":
                del fields[name]
            try:
                watch_document.validate(document)
                assert "<h1>leakfree watch</h1>" in watch_report.render_html(document)
            except DocumentError:
                refused += 1
            fields[name] = intact
    assert refused > 10
