import pytest


@pytest.fixture(autouse=True)
def screens(display, monkeypatch):
    """gym 0.21 draws in a window. SDL loses memory each time that it opens a real display."""
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
