import importlib
import importlib.util
import sys
from importlib.machinery import SourceFileLoader

import pytest

import leakfree_envs
from leakfree_envs.fixes import chrono
from leakfree_envs.fixes.fix import Fix, UnrecognisedLibrary, require, require_code
from tests.support import run_python


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A small library, installed but not imported, in the place of the one "chrono" mends."""

    def mend(edits):
        module = sys.modules["leaky"]
        edits.set(module, "leaks", False)
        edits.set(module, "added", True)
        require(module, "needed")

    def install(version="1.4.2", source="leaks = needed = True"):
        (tmp_path / "leaky.py").write_text(source)
        (tmp_path / "leaky.dist-info").mkdir()
        (tmp_path / "leaky.dist-info/METADATA").write_text(f"Name: leaky\nVersion: {version}\n")
        monkeypatch.syspath_prepend(tmp_path)

    monkeypatch.setattr(chrono, "FIX", Fix({"leaky": ("1.4",)}, {"leaky": mend}))
    yield install
    sys.modules.pop("leaky", None)


def test_patch_is_idempotent_and_undone_by_name():
    assert leakfree_envs.patch("box2d") == ["box2d"]
    everything = leakfree_envs.patch()
    assert everything[:2] == ["box2d", "gymnasium"]
    assert leakfree_envs.patch() == everything
    assert leakfree_envs.unpatch("box2d") == ["box2d"]
    assert leakfree_envs.unpatch() == everything[1:]
    assert leakfree_envs.unpatch() == []


@pytest.mark.parametrize("function", [leakfree_envs.patch, leakfree_envs.unpatch])
@pytest.mark.parametrize("name", ["mujoco", "", None, ["box2d"]])
def test_an_unknown_name_lists_the_known_ones_and_applies_nothing(function, name):
    with pytest.raises(ValueError, match=r"unknown fix .* box2d, gymnasium, metadrive, chrono"):
        function("box2d", name)
    assert leakfree_envs.unpatch() == []


def test_patch_imports_no_library_and_mends_each_on_import():
    code = """
        import sys, leakfree_envs
        assert leakfree_envs.patch()[:2] == ["box2d", "gymnasium"]
        heavy = {"Box2D", "pygame", "pyglet", "panda3d", "metadrive", "pychrono", "rich"}
        assert not heavy & set(sys.modules), heavy & set(sys.modules)

        import Box2D, gymnasium
        env = gymnasium.make("CarRacing-v3").unwrapped
        env.reset()
        env.close()
        shape = Box2D.b2CircleShape()
        Box2D.b2FixtureDef(shape=shape)
        print(shape.thisown, env.world.bodyCount)
    """
    assert run_python(code).splitlines()[-1] == "True 0"


def test_a_library_imported_later_is_mended_and_keeps_its_loader(library):
    library()
    finders = list(sys.meta_path)
    assert leakfree_envs.patch("chrono") == ["chrono"]
    assert importlib.util.find_spec("leaky").loader.get_source("leaky")  # asking is not importing
    module = importlib.import_module("leaky")
    assert not module.leaks
    assert type(module.__loader__) is type(module.__spec__.loader) is SourceFileLoader
    assert sys.meta_path == finders
    leakfree_envs.unpatch()
    assert module.leaks
    assert not hasattr(module, "added")


def test_a_fix_that_was_undone_while_waiting_never_applies(library):
    library()
    leakfree_envs.patch("chrono")
    leakfree_envs.unpatch("chrono")
    assert importlib.import_module("leaky").leaks


def test_a_fix_keeps_waiting_after_a_failed_import(library, monkeypatch):
    library(source="import os; os.environ['LEAKY_READY']; leaks = needed = True")
    leakfree_envs.patch("chrono")
    with pytest.raises(KeyError):
        importlib.import_module("leaky")
    monkeypatch.setenv("LEAKY_READY", "1")
    assert not importlib.import_module("leaky").leaks


@pytest.mark.parametrize("version", ["1.5.0", "1.40", "2"])
def test_an_unknown_version_is_left_alone_with_a_warning(library, version):
    library(version=version)
    with pytest.warns(RuntimeWarning, match=rf"leaky {version} is not a version it knows \(1.4\)"):
        assert leakfree_envs.patch() == leakfree_envs.unpatch()
    assert importlib.import_module("leaky").leaks


def test_a_library_of_unexpected_shape_is_left_alone_with_a_warning(library):
    library(source="leaks = True")
    leakfree_envs.patch("chrono")
    with pytest.warns(RuntimeWarning, match="leaky has no needed"):
        module = importlib.import_module("leaky")
    assert module.leaks
    assert leakfree_envs.unpatch() == []


def test_a_method_is_known_by_its_code_even_when_the_program_has_wrapped_it(library):
    library(source="class Sim:\n def reset(self): return [self.load(part) for part in self.parts]")
    sim = importlib.import_module("leaky").Sim
    sim.reset = lambda self: None
    require_code(sim, "reset", uses=["load", "parts"], lacks=["free"])
    for method, expected, complaint in [
        ("reset", {"uses": ["scene"]}, "Sim.reset has changed: it no longer uses scene"),
        ("reset", {"lacks": ["load"]}, "it now uses load"),
        ("close", {}, "Sim has no close"),
    ]:
        with pytest.raises(UnrecognisedLibrary, match=complaint):
            require_code(sim, method, **expected)


@pytest.mark.filterwarnings("error")
def test_a_missing_library_gets_a_warning_only_when_it_is_named(library):
    assert "chrono" not in leakfree_envs.patch()
    with pytest.warns(RuntimeWarning, match="leaky is not installed"):
        assert leakfree_envs.patch("chrono") == []


def test_an_edit_takes_effect_on_a_class_whose_cache_flag_old_swig_has_cleared():
    code = """
        import ctypes, sys
        from leakfree_envs.fixes.fix import Edits

        def look_up_then_clear_the_flag(cls):
            value = cls.value
            if sys.version_info < (3, 12):  # tp_flags is the 22nd word of a type
                flags = ctypes.c_ulong.from_address(id(cls) + 21 * ctypes.sizeof(ctypes.c_void_p))
                assert flags.value == cls.__flags__
                flags.value &= ~(1 << 19)
            return value

        class Base:
            value = "stock"

        class Derived(Base):
            pass

        edits = Edits()
        for change in (lambda: edits.set(Base, "value", "mended"), edits.undo, lambda: None):
            print(*map(look_up_then_clear_the_flag, (Derived, Base)))
            change()
    """
    assert run_python(code).split() == ["stock"] * 2 + ["mended"] * 2 + ["stock"] * 2
