"""Imports point one way, as the table in docs/reference/architecture.md says."""

import graphlib
import re

from tests.support import ROOT, SOURCE

# By `watch --explain`, under another name, since that Python may lack this package.
LOADED_INTO_OTHER_PROGRAMS = {
    "diagnosis/watch/inside.py",
    *(
        f"diagnosis/meters/{name}.py"
        for name in ("__init__", "heap_walk", "holders", "tensors", "tracing")
    ),
}
IMPORT = re.compile(
    r"^\s*(?:from leakfree_envs([\w.]*) c?import (\([^)]*\)|.*)|c?import leakfree_envs([\w.]+))",
    re.MULTILINE,
)


def read_rules():
    page = (ROOT / "docs/reference/architecture.md").read_text()
    table = page.partition("| may import |\n|---|---|\n")[2].partition("\n\n")[0]
    rules = {}
    for row in table.splitlines():
        importers, imported = (re.findall(r"`([\w/]+)`", cell) for cell in row.split("|")[1:3])
        rules.update({importer: set(imported) for importer in importers})
    return rules


RULES = read_rules()


def part_of(path):
    """The part that a dotted or slashed path lies in, or None for one that is in no part."""
    steps = re.split(r"[./]", path.strip("."))
    return next((name for name in ("/".join(steps[:2]), steps[0]) if name in RULES), None)


def imported_parts(source):
    for module, names, plain in IMPORT.findall(source):
        paths = [plain] if plain else [f"{module}.{name}" for name in re.findall(r"\w+", names)]
        yield from filter(None, map(part_of, paths))


def test_every_form_of_import_is_seen():
    source = """
        import leakfree_envs.cli.main
        from leakfree_envs import __version__, units
        from leakfree_envs.diagnosis import (
            soak,
        )
        from leakfree_envs.engines.box2d._motion cimport Motion
    """
    assert list(imported_parts(source)) == ["cli", "units", "diagnosis/soak", "engines/box2d"]


def test_each_part_imports_only_what_its_row_allows():
    broken = set()
    for file in SOURCE.rglob("*.p[xy]*"):
        name = file.relative_to(SOURCE).as_posix()
        if file.suffix == ".pyc" or name in ("__init__.py", "__main__.py"):
            continue
        source, part = file.read_text(), part_of(name)
        assert part or file.name == "__init__.py", f"{name} has no row"
        if name in LOADED_INTO_OTHER_PROGRAMS:
            assert not IMPORT.search(source), f"{name} needs the package"
            source = source.replace("from ..", "from leakfree_envs.diagnosis.")
        else:
            assert not re.search(r"^\s*from \.", source, re.M), f"{name} imports relatively"
        allowed = {part, "stored_names", *RULES.get(part, ())}
        broken.update(f"{name} imports {other}" for other in set(imported_parts(source)) - allowed)
    assert broken == set()


def test_the_rules_have_no_cycle_and_keep_the_tools_apart():
    graphlib.TopologicalSorter(RULES).prepare()
    tools = {"diagnosis/soak", "diagnosis/watch", "diagnosis/monitor", "recycling", "relaunching"}
    assert [tool for tool in tools if RULES[tool] & tools] == []
    assert [part for part, imported in RULES.items() if "cli" in imported] == []


def test_no_modules_import_one_another_in_a_circle():
    files = [*SOURCE.rglob("*.py"), *SOURCE.rglob("*.pyx")]
    sources = {
        ".".join(("", *file.relative_to(SOURCE).with_suffix("").parts)): file.read_text()
        for file in files
        if file.stem != "__init__"
    }
    imports = {
        importer: {
            path
            for module, names, plain in IMPORT.findall(source)
            for path in (plain, module, *(f"{module}.{name}" for name in re.findall(r"\w+", names)))
            if path in sources
        }
        for importer, source in sources.items()
    }
    assert ".envs.views.host" in imports[".envs.runner.env"]
    graphlib.TopologicalSorter(imports).prepare()
