"""RecordVideo's frames, with the real MoviePy."""

import gc
import inspect
import weakref

import gymnasium as gym
import pytest

import leakfree_envs

pytest.importorskip("moviepy")


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def recorder(folder):
    # From 1.2 on, Gymnasium collects after each video unless it is told not to.
    collects = "gc_trigger" in inspect.signature(gym.wrappers.RecordVideo).parameters
    return gym.wrappers.RecordVideo(
        gym.make("CartPole-v1", render_mode="rgb_array"),
        str(folder),
        episode_trigger=lambda _: True,
        **({"gc_trigger": None} if collects else {}),
    )


def record(folder):
    """The video of a short episode, and how many of its frames are left once it is saved."""
    env = recorder(folder)
    env.reset(seed=0)
    env.step(0)
    frames = [weakref.ref(frame) for frame in env.recorded_frames]
    gc.disable()  # a full collection is rare, and must not happen to fall here
    try:
        env.close()
        left = sum(frame() is not None for frame in frames)
    finally:
        gc.enable()
    return (folder / "rl-video-episode-0.mp4").read_bytes(), left


def test_frames_go_as_soon_as_the_same_video_is_saved(tmp_path):
    video, left = record(tmp_path / "stock")
    assert left == 2
    leakfree_envs.patch("gymnasium")
    assert record(tmp_path / "patched") == (video, 0)


def test_frames_that_the_program_holds_or_that_could_not_be_saved_stay(tmp_path):
    leakfree_envs.patch("gymnasium")
    env = recorder(tmp_path / "videos")
    env.reset(seed=0)
    held = env.recorded_frames
    env.frames_per_sec = None
    with pytest.raises(ValueError, match="fps"):
        env.stop_recording()
    assert len(env.recorded_frames) == 1
    env.frames_per_sec = 30
    env.close()
    assert len(held) == 1
