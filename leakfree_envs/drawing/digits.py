"""Numbers as gray images, in pygame's default font and exactly as pygame sets them.

The font is under the GPL, so its glyphs are made from the installed pygame and never shipped. They
are made once: a live font would be freed under us by anyone's `pygame.quit()`.
"""

import functools

from gymnasium.error import DependencyNotInstalled

from leakfree_envs.drawing._raster import Digits

_CHARACTERS = "-0123456789"
_SUBPIXELS = 64


@functools.cache
def digits(size: int) -> Digits:
    try:
        import pygame.font
        import pygame.surfarray
    except ModuleNotFoundError as error:
        raise DependencyNotInstalled(
            "CarRacing's score needs pygame's font: pip install pygame-ce"
        ) from error

    pygame.font.init()
    font = pygame.font.Font(pygame.font.get_default_font(), size)

    def span(word: str) -> int:
        """The pen's advance over `word` and a space, in 64ths of a pixel.

        pygame reports whole pixels, and 64 more copies of a text add a whole number of them.
        """
        return font.size(f"{word} " * (_SUBPIXELS + 1))[0] - font.size(f"{word} ")[0]

    spans = {word: span(word) for word in (*_CHARACTERS, "")}
    advances = [[span(a + b) - spans[b] for b in spans] for a in _CHARACTERS]
    surfaces = [font.render(character, True, "white", "black") for character in _CHARACTERS]
    return Digits([pygame.surfarray.array3d(s)[:, :, 0].T.copy() for s in surfaces], advances)
