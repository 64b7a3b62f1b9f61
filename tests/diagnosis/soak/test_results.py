"""What `soak` returns: as text, as a notebook's output, as arrays and as files."""

import base64
import copy
import dataclasses
import html.parser
import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

from leakfree_envs.cli.main import main
from leakfree_envs.diagnosis.reports.soak_result import Result, Site, from_document
from leakfree_envs.diagnosis.soak.results import published
from leakfree_envs.testing import SoakResult, SoakResults, soak
from tests.cli.test_report import DOCUMENT, HOSTILE
from tests.public.test_stored import SAVED, our_names_in, unpickle

STORED = from_document(DOCUMENT)  # flat, a leak of bytes, a leak of descriptors, and an error


class Output(html.parser.HTMLParser):
    """A notebook's output, taken apart."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts, self.charts = set(), [], []
        self.feed(markup)
        self.close()
        self.text = "".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            svg = dict(attributes)["src"].removeprefix("data:image/svg+xml;base64,")
            self.charts.append(ElementTree.fromstring(base64.b64decode(svg, validate=True)))

    def handle_data(self, text):
        self.texts.append(text)


def title_and_rise(chart):
    (line,) = chart.findall("{*}polyline")
    heights = [float(point.split(",")[1]) for point in line.get("points").split()]
    return chart.find("{*}text").text, heights[0] - heights[-1]


@pytest.fixture(scope="module")
def results():
    return published(STORED, {"gravity": -9.0, "world": object()})


def test_a_soak_gives_samples_that_bear_out_its_figure_and_prints_nothing(capfd):
    kept = []
    (result,) = soak(lambda: kept.append(bytes(1000)), scenarios="call", duration=1)
    assert capfd.readouterr() == ("", "")
    samples = result.samples
    assert {column.shape for column in samples.values()} == {samples["ops"].shape}
    assert [samples[name].dtype.kind for name in ("ops", "seconds", "aligned", "rss")] == [*"ifbi"]
    slope = np.polyfit(samples["ops"], samples[result.meter], 1)[0]
    assert result.verdict == "leak"
    assert slope == pytest.approx(result.bytes_per_op, rel=0.1)
    assert 1000 < slope < 1200
    assert title_and_rise(Output(result._repr_html_()).charts[0])[1] > 30


def test_the_table_has_each_results_own_curve(results):
    shown = Output(results._repr_html_())
    flat, leak, descriptors = map(title_and_rise, shown.charts)
    assert flat[0] == leak[0] == "growth in the heap"
    assert descriptors[0] == "growth in file descriptors"
    assert abs(flat[1]) < 5 < 30 < min(leak[1], descriptors[1])
    for words in ("1.64 KB per reset", "1 descriptor per reset", "lunar_lander.py:412", "error"):
        assert words in shown.text
    # An untrusted notebook keeps these. A style sheet would also reach the page around it.
    kept = "div p b span small pre ul li img table thead tbody tr th td"
    assert shown.tags <= set(kept.split())


def test_dead_memory_is_drawn_from_the_plain_loop():
    loop = {"ops": [5, 6, 7], "memory": [1e8, 2e8, 3e8]}
    garbage = dataclasses.replace(STORED[0], verdict="leak", meter="garbage", plain_loop=loop)
    result, early = published([garbage, dataclasses.replace(garbage, plain_loop={})], {})
    title, rise = title_and_rise(*Output(result._repr_html_()).charts)
    assert title == "growth in memory"
    assert rise > 30
    assert {name: column.tolist() for name, column in result.plain_loop.items()} == loop
    assert title_and_rise(*Output(early._repr_html_()).charts)[0] == "growth in the heap"


def test_text_stays_text():
    text = HOSTILE + "\uffff $x$ \\(y\\)"
    site = Site(8, python=[text])
    results = published(
        [dataclasses.replace(STORED[1], target=text, message=text, detail=text, sites=[site])], {}
    )
    for value in (results, results[0]):
        shown = Output(value._repr_html_())
        assert len(shown.charts) == 1
        assert shown.text.count('</title><img src=x onerror="document.title=1">') == 5
        assert "$x$ \\(y\\)" in shown.text
        assert {piece for piece in shown.texts if "$" in piece or "\\" in piece} == {"$", "\\"}
        assert r"[red]:bug:[/red]\x1b[2J\ud800" in repr(value)
        assert "\x1b" not in repr(value)


def test_a_terminal_gets_the_table_and_only_what_went_wrong(results, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as a kernel does
    lines = repr(results).splitlines()
    assert lines[3].split() == ["LunarLander-v3", "1.64", "KB", "leak"]
    assert repr(results).count("CartPole-v1") == 1
    assert repr(results[0]) == "CartPole-v1, reset: flat, 0 B per reset"
    assert repr(results[1]).startswith("LunarLander-v3, reset: leak, 1.64 KB per reset\n  ")
    assert "lunar_lander.py:412" in repr(results[1])


def test_they_are_still_a_list_of_plain_records(results):
    assert isinstance(results, list)
    assert results == [SoakResult(*dataclasses.astuple(result)) for result in results]
    assert len(set(results)) == 4
    assert len(json.loads(json.dumps(dataclasses.asdict(results[0])))) == 7
    mixed = results + ["note"]  # noqa: RUF005
    assert repr(mixed) == repr(list(mixed))
    assert mixed._repr_html_() is None
    assert repr(SoakResults()) == "[]"


def test_copies_keep_the_samples_and_pickles_name_only_public_paths(results):
    names = {"leakfree_envs.testing:SoakResult", "leakfree_envs.testing:SoakResults"}
    assert our_names_in(pickle.dumps(results)) == names
    for other in (pickle.loads(pickle.dumps(results)), copy.deepcopy(results)):
        assert other._repr_html_() == results._repr_html_()
        other[1].samples["heap"][:] = 0
        assert other[1].samples["heap"].tolist() == STORED[1].samples["heap"]


def test_a_result_from_before_there_were_samples_shows_and_saves(tmp_path):
    old = unpickle(SAVED["pickles"]["SoakResult"])
    assert old.samples == old.plain_loop == {}
    assert repr(old) == "Arm-v0, reset: leak, 1.6 KB per reset\n  It grows."
    assert "It grows." in Output(old._repr_html_()).text
    old.save(tmp_path / "old.json")
    assert main(["report", str(tmp_path / "old.json")]) == 0


def test_what_is_saved_is_what_the_command_reads_and_writes(results, tmp_path):
    data, page, again = (tmp_path / name for name in ("soak.json", "soak.HTML", "again.html"))
    results.save(data)
    results.save(str(page))
    document = json.loads(data.read_text())
    assert from_document(document) == STORED
    assert document["kwargs"] == {"gravity": -9.0, "world": "<object>"}
    assert main(["report", str(data), "--html", str(again)]) == 0
    assert page.read_text() == again.read_text()
    with pytest.raises(ValueError, match=r"end it in \.html or \.json"):
        results.save(tmp_path / "soak.png")
    with pytest.raises(ValueError, match="there is no folder"):
        results.save(tmp_path / "none" / "soak.json")


def test_a_later_pass_under_the_same_name_does_not_hide_a_leak(tmp_path):
    before = published([Result("Arm", "reset", "leak", 800)], {"mended": False})
    both = before + published([Result("Arm", "reset", "flat", 0)], {"mended": True})
    rows = [" ".join(line.split()) for line in repr(both).splitlines()[2:4]]
    assert rows == ["Arm 800 B leak", "Arm #2 0 B flat"]
    both.save(tmp_path / "both.json")
    document = json.loads((tmp_path / "both.json").read_text())
    assert [result["target"] for result in document["results"]] == ["Arm", "Arm #2"]
    assert "kwargs" not in document
