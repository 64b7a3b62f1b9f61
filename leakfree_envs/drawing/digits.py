"""Numbers as grey images, in pygame's default font.

The font is under the GPL, so its glyphs are made from the installed pygame and never shipped. They
are made once: a live font would be freed under us by anyone's `pygame.quit()`.
"""

import functools
import itertools
import math

import numpy as np

from leakfree_envs.drawing._raster import stamp
from leakfree_envs.drawing.scene import Image

_CHARACTERS = "-0123456789"
_REPEATS = 16  # pygame reports whole pixels, so fractions are measured over a repeated text


class Digits:
    """The glyphs of one font size, and the kerned distance from each to each."""

    def __init__(self, size: int) -> None:
        import pygame.font
        import pygame.surfarray

        pygame.font.init()
        font = pygame.font.Font(pygame.font.get_default_font(), size)
        self._glyphs: dict[str, Image] = {}
        for character in _CHARACTERS:
            surface = font.render(character, True, "white", "black")
            self._glyphs[character] = pygame.surfarray.array3d(surface)[:, :, 0].T.copy()

        def width(word: str) -> float:
            return font.size(f"{word} " * _REPEATS)[0] / _REPEATS

        alone = {character: width(character) for character in _CHARACTERS}
        self._advances = {a + b: width(a + b) - alone[b] for a in _CHARACTERS for b in _CHARACTERS}

    def image(self, number: str) -> Image:
        """`number`, white on black. Anything but digits and a minus sign is left out."""
        text = [character for character in number if character in self._glyphs] or ["-"]
        pen, lefts = 0.0, [0]
        for previous, character in itertools.pairwise(text):
            pen += self._advances[previous + character]
            lefts.append(math.floor(pen + 1 / _REPEATS))
        glyphs = [self._glyphs[character] for character in text]
        height = max(glyph.shape[0] for glyph in glyphs)
        image = np.zeros((height, lefts[-1] + glyphs[-1].shape[1]), dtype=np.uint8)
        for left, glyph in zip(lefts, glyphs, strict=True):
            stamp(image, glyph, left)
        return image


digits = functools.cache(Digits)
