"""patch("chrono") and the Gator example, on the real pychrono."""

import copy
import importlib
import runpy
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import leakfree_envs
from patches.meter import EXACT_HEAP, bytes_per_call
from tests.support import ROOT, run_python

pytestmark = pytest.mark.chrono

MODELS = ["Gator", "HMMWV_Full", "HMMWV_Reduced", "Sedan", "CityBus", "MAN_10t", "UAZBUS", "RCCar"]


@pytest.fixture(scope="module")
def gator():
    return importlib.import_module("examples.gator")


def drive(env, seed, steps=8):
    observation, _ = env.reset(seed=seed)
    record = [observation.tobytes()]
    for _ in range(steps):
        observation, *outcome, _ = env.step(np.array([0.3, 1.0], np.float32))
        record.append((observation.tobytes(), *outcome))
    return record


def assert_the_fix_stops_its_leak(build):
    assert bytes_per_call(build, calls=1, samples=3) > 5000
    leakfree_envs.patch("chrono")
    assert bytes_per_call(build, calls=5, samples=20) < 100


def stock_and_patched(ground, samples, warm_up):
    code = f"""
        from benchmarks.gator_memory import stock_and_patched
        print(*stock_and_patched({ground!r}, {samples}, {warm_up}))
    """
    return map(float, run_python(code, env=EXACT_HEAP).splitlines()[-1].split())


def test_the_gator_is_flat_on_rigid_ground():
    stock, patched = stock_and_patched("rigid", samples=30, warm_up=100)
    assert patched < 100 < 30_000 < stock


def test_the_gator_is_flat_on_soil():
    stock, patched = stock_and_patched("scm", samples=10, warm_up=0)
    assert stock > 1_000_000
    assert patched < stock / 1000


@pytest.mark.parametrize("ground", ["rigid", "scm"])
def test_episodes_are_identical_with_the_fix(gator, ground):
    with gator.GatorEnv(ground) as env:
        stock = [drive(env, seed) for seed in range(2)]
        leakfree_envs.patch("chrono")
        assert [drive(env, seed) for seed in (1, 0, 1)] == [stock[1], stock[0], stock[1]]
    assert stock[0] != stock[1]


@pytest.mark.parametrize("model", MODELS)
def test_every_model_is_freed(gator, model):
    assert_the_fix_stops_its_leak(lambda: getattr(gator.vehicles, model)().Initialize())


def test_a_vehicle_from_json_is_freed_with_its_trailer(gator):
    chrono, vehicles = gator.chrono, gator.vehicles

    def build():
        system = chrono.ChSystemNSC()
        file = vehicles.GetDataFile
        car = vehicles.WheeledVehicle(system, file("sedan/vehicle/Sedan_Vehicle.json"))
        car.Initialize(chrono.ChCoordsysD())
        trailer = vehicles.WheeledTrailer(system, file("ultra_tow/UT_Trailer.json"))
        trailer.Initialize(car.GetChassis())
        for vehicle in (car, trailer):
            for axle in vehicle.GetAxles():
                for wheel in axle.GetWheels():
                    tire = vehicles.TMeasyTire(file("sedan/tire/Sedan_TMeasyTire.json"))
                    vehicle.InitializeTire(tire, wheel)

    assert_the_fix_stops_its_leak(build)


def test_tires_come_off_only_when_the_last_owner_goes(gator):
    leakfree_envs.patch("chrono")
    model = gator.make_gator("rigid")
    wheel = model.GetVehicle().GetAxles()[0].GetWheels()[0]
    tire = wheel.GetTire()
    name, radius = tire.GetName(), tire.GetRadius()
    views = [model.GetVehicle(), copy.copy(model)]
    del views
    leakfree_envs.unpatch()
    assert wheel.GetTire().GetName() == name
    del model
    assert wheel.GetTire().GetName() != name
    assert tire.GetRadius() == radius


def test_any_order_of_dropping_is_safe():
    code = """
        import itertools, sys, leakfree_envs
        assert "chrono" in leakfree_envs.patch()
        assert "pychrono" not in sys.modules
        from examples.gator import chrono, make_soil, vehicles

        vehicles.Gator()  # never initialised, so it has no vehicle
        for order in itertools.permutations(["system", "gator", "soil", "wheel"]):
            held = {"system": chrono.ChSystemSMC()}
            held["gator"] = vehicles.Gator(held["system"])
            held["gator"].Initialize()
            held["soil"] = make_soil(held["gator"], grip=0.7)
            held["wheel"] = held["gator"].GetVehicle().GetAxles()[0].GetWheels()[0]
            held["system"].DoStepDynamics(0.001)
            for name in order:
                del held[name]
        alive_at_exit = vehicles.Gator()
        alive_at_exit.Initialize()
        print(len(alive_at_exit._leakfree_tire_removers))
    """
    assert run_python(code, env={"MALLOC_PERTURB_": "165"}).split()[-1] == "1"


@pytest.mark.parametrize("ground", ["rigid", "scm"])
def test_the_example_drives_to_its_goal(ground, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["gator.py", "--ground", ground, "--episodes", "2"])
    runpy.run_path(str(ROOT / "examples/gator.py"), run_name="__main__")
    assert capsys.readouterr().out.count("arrived") == 2


def test_the_example_is_a_sound_env(gator):
    with pytest.raises(ValueError, match="rigid, scm"):
        gator.GatorEnv("mud")
    with gator.GatorEnv() as env:
        check_env(env, skip_render_check=True)
        with pytest.raises(ValueError, match="two finite numbers"):
            env.step([np.nan, 0])
    with pytest.raises(gym.error.ResetNeeded):
        env.step([0, 0])


def test_the_unpatched_gator_stays_within_its_budget_under_recycled():
    def make_env():
        import os

        import gymnasium

        from examples.gator import GatorEnv
        from leakfree_envs.processes.memory import process_memory

        class Measured(gymnasium.Wrapper):
            def size(self):
                return os.getpid(), process_memory(os.getpid()).held

        return Measured(GatorEnv("scm"))

    def play(env):
        return zip(*((drive(env, seed, steps=1), env.size()) for seed in range(40)), strict=True)

    with leakfree_envs.Recycled(make_env, max_memory=None, prewarm=False) as env:
        expected, sizes = play(env)
    budget = sizes[1][1] + 30_000_000
    assert sizes[-1][1] > budget + 30_000_000

    with leakfree_envs.Recycled(make_env, max_memory=budget) as env:
        episodes, sizes = play(env)
    assert max(held for _, held in sizes) <= budget
    assert len({pid for pid, _ in sizes}) > 1
    assert episodes == expected
