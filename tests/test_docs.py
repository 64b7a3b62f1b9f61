"""The docs' code runs, and their links lead somewhere."""

import re

import pytest

from tests.support import ROOT, run_python

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("patches/**/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def python_blocks():
    for page in PAGES:
        blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        for number, code in enumerate(blocks, start=1):
            needs = re.match(r"# needs: (\w+)", code)
            mark = getattr(pytest.mark, needs[1] if needs else "slow")
            yield pytest.param(code, id=f"{page.stem}-{number}", marks=mark)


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


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
