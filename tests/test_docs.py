"""The docs' code runs, their links lead somewhere, and they stay short."""

import re

import pytest

from tests.support import ROOT, run_python

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("patches/**/*.md")])
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def python_blocks():
    for page in PAGES:
        blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        for number, code in enumerate(blocks, start=1):
            needs = re.match(r"# needs: (\w+)", code)
            mark = getattr(pytest.mark, needs[1] if needs else "slow")
            yield pytest.param(code, id=f"{page.parent.name}/{page.stem}-{number}", marks=mark)


@pytest.mark.parametrize("code", list(python_blocks()))
def test_a_block_runs_as_a_script(code, tmp_path, display):
    (tmp_path / "block.py").write_text(code)
    printed = run_python(
        "import runpy; runpy.run_path('block.py', run_name='__main__'); print('ran')",
        env={"DISPLAY": display},
        cwd=tmp_path,
    )
    assert "ran" in printed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_every_page():
    linked = re.findall(r"\]\((docs/[^)#]+)", (ROOT / "README.md").read_text())
    assert set(MANUAL) - {ROOT / path for path in linked} == set()


def test_every_page_is_a_guide_or_reference():
    assert {page.parent for page in MANUAL} == {ROOT / "docs/guides", ROOT / "docs/reference"}


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.stem)
def test_a_guide_opens_with_code_and_fits_on_two_screens(page):
    text = page.read_text()
    assert any(line.startswith("```") for line in text.splitlines()[:12])
    assert len(text.splitlines()) <= 90
    assert len(text.split()) <= 500


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in [ROOT / "README.md", *MANUAL]) <= 28_600
