import numpy as np
import pygame

from leakfree_envs.drawing.digits import digits


def test_every_score_is_set_exactly_as_pygame_sets_it():
    ours = digits(42)
    pygame.quit()  # which must not take our glyphs with it
    pygame.font.init()
    font = pygame.font.Font(pygame.font.get_default_font(), 42)
    for text in ["-000", "-1000", "-123456", *(f"{score:04d}" for score in range(-400, 1001))]:
        theirs = pygame.surfarray.array3d(font.render(text, True, "white", "black"))[..., 0].T
        assert np.array_equal(ours.image(text), theirs), text


def test_other_characters_are_left_out():
    image = digits(42).image
    assert np.array_equal(image("1é.2"), image("12"))
    assert np.array_equal(image("nan"), image("-"))
