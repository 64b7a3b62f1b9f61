"""The package offers what names.txt lists, no less and no more, and the API page names it all."""

import argparse
import importlib
import inspect
import re
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.envs.registration import load_env_creator

from leakfree_envs.cli.main import main
from tests.support import ROOT

NEEDS = {
    "pettingzoo": "pettingzoo",
    "sb3": "stable_baselines3",
    "TerrainDrive": "panda3d",
    "jax": "jax",
}
OF_A_TASK = "leakfree_envs.worlds:WorldsEnv"


def read_list():
    """{section: {line: [the lines indented under it]}}"""
    sections = {}
    for line in Path(__file__).with_name("names.txt").read_text().splitlines():
        if line.startswith("["):
            section = sections[line.strip("[]")] = {}
        elif line.startswith(" "):
            section[next(reversed(section))].append(line.strip())
        elif line and not line.startswith("#"):
            section[line] = []
    return sections


PUBLIC = read_list()
MODULES = [section for section in PUBLIC if section.startswith("leakfree_envs")]


def name_in(line):
    return re.match(r"[\w/-]+", line)[0]


def skip_without_its_library(name):
    for part, library in NEEDS.items():
        if part in name:
            pytest.importorskip(library)


def described(name, value):
    """`value` as the list writes it."""
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception | int)):
        return name
    signature = inspect.signature(value)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def own_members(cls):
    foreign = [base for base in cls.__mro__ if not base.__module__.startswith("leakfree_envs")]
    names = {*dir(cls), *getattr(cls, "__dataclass_fields__", ())}
    return {
        described(name, getattr(cls, name, None))
        for name in names
        if not name.startswith("_") and not any(hasattr(base, name) for base in foreign)
    }


@pytest.mark.parametrize("path", MODULES)
def test_a_module_exports_what_is_listed(path):
    skip_without_its_library(path)
    module = importlib.import_module(path)
    assert sorted(module.__all__) == sorted(map(name_in, PUBLIC[path]))
    for line, members in PUBLIC[path].items():
        name = name_in(line)
        value = getattr(module, name)
        if line.startswith(f"{name} = "):
            assert value is getattr(importlib.import_module(line.split(" = ")[1]), name)
            continue
        assert described(name, value) == line
        assert value.__module__ == path, f"{name} would be stored under a private path"
        assert inspect.getdoc(value), f"{name} has no docstring"
        if inspect.isclass(value):
            assert own_members(value) == set(members)


def test_the_ids_are_those_listed():
    ours = {env_id for env_id in gym.registry if env_id.startswith("LeakFree")}
    assert ours == set(map(name_in, PUBLIC["ids"]))


@pytest.mark.parametrize("line", PUBLIC["ids"], ids=name_in)
def test_an_id_keeps_its_entry_point_and_arguments(line):
    env_id, listed = line.split(" ", 1)
    entry_point = listed.partition("(")[0]
    spec = gym.spec(env_id)
    found = spec.kwargs["task"] if spec.entry_point == OF_A_TASK else spec.entry_point
    assert found == f"leakfree_envs.envs.{entry_point}"
    if listed != entry_point:
        skip_without_its_library(env_id)
        assert described(entry_point, load_env_creator(found)) == listed


def test_the_native_vectors_are_those_listed():
    [(signature, members)] = PUBLIC["vector"].items()
    for env_id in map(name_in, PUBLIC["ids"]):
        spec = gym.spec(env_id)
        if not env_id.startswith("LeakFreeBatch/"):  # or `make_vec` would refuse `wrappers`
            assert spec.vector_entry_point is None
            continue
        if spec.entry_point == OF_A_TASK:
            assert spec.vector_entry_point == "leakfree_envs.worlds:WorldsVectorEnv"
            continue
        assert spec.vector_entry_point == spec.entry_point.replace(":Batch", ":") + "Vector"
        vector = load_env_creator(spec.vector_entry_point)
        assert described("make_vec", vector) == signature
        assert f"{vector.__module__}:{vector.__name__}" == spec.vector_entry_point
        assert own_members(vector) >= set(members)


@pytest.mark.parametrize(
    ("env_id", "task"),
    [(name_in(id_), task) for id_ in PUBLIC["ids"] for task in PUBLIC["attributes"] if task in id_],
)
def test_an_env_has_the_listed_attributes(env_id, task):
    with gym.make(env_id) as env:
        env.reset(seed=0)
        for line in PUBLIC["attributes"][task]:
            path, _, names = line.rpartition(": ")
            holder = env.unwrapped
            for step in filter(None, path.split(".")):
                holder = getattr(holder, step)
                holder = holder[-1] if isinstance(holder, list | tuple) else holder
            assert [name for name in names.split() if not hasattr(holder, name)] == [], path


def test_the_commands_are_those_listed(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    offered = re.findall(r"^    (\w+)", capsys.readouterr().out, re.MULTILINE)
    assert set(offered) == set(map(name_in, PUBLIC["commands"]))


@pytest.mark.parametrize("line", PUBLIC["commands"], ids=name_in)
def test_a_command_has_the_listed_flags(line):
    command, *flags = line.split()
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"leakfree_envs.cli.{command}").add_arguments(parser)
    assert {flag for action in parser._actions for flag in action.option_strings} == set(flags)


def test_the_reference_page_names_everything():
    pages = [
        (ROOT / f"docs/reference/{name}.md").read_text()
        for name in ("api", "jax", "worlds", "multiwalker")
    ]
    on_page = set(re.findall(r"[\w/-]+", " ".join(pages)))
    listed = {name_in(line) for line in PUBLIC["ids"]}
    listed.update(word for line in PUBLIC["commands"] for word in line.split())
    for line in PUBLIC["ids"]:
        listed.update(re.findall(r"(\w+)=", line))
    for module in MODULES:
        for line, members in PUBLIC[module].items():
            listed.update([name_in(line), *re.findall(r"(\w+)=", line), *map(name_in, members)])
    assert listed - on_page == set()
