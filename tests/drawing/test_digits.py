import numpy as np
import pygame
import pytest

from leakfree_envs.drawing.digits import digits


@pytest.mark.parametrize("number", ["0000", "0917", "-011", "1234", "5678", "-1000"])
def test_a_number_looks_as_pygame_sets_it(number):
    pygame.font.init()
    surface = pygame.font.Font(pygame.font.get_default_font(), 42).render(
        number, True, "white", "black"
    )
    theirs, ours = pygame.surfarray.array3d(surface)[..., 0].T, digits(42).image(number)
    pygame.quit()  # which must not take our glyphs with it
    assert abs(ours.shape[1] - theirs.shape[1]) <= 1
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.01)
    rows, columns = np.minimum(ours.shape, theirs.shape)
    assert np.abs(ours[:rows, :columns] - theirs[:rows, :columns].astype(int)).mean() < 15
