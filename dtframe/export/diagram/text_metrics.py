"""Estimates of text width. The fonts that will display an SVG file cannot be measured here."""

import unicodedata
from collections.abc import Iterable
from functools import cache

DEFAULT_FONT_SIZE = 12
DEJAVU_WIDTH_RATIO = 1.15  # of matplotlib's bundled font to Helvetica

_BOLD_WIDTH_RATIO = 1.08
# Helvetica's advance widths, as fractions of the font size.
_WIDTHS_BY_CHARACTERS = {" iljI.,:;!|'ft/": 0.28, 'r-()[]{}"*·': 0.35, "mwM%": 0.86, "W@…—": 1.0}
_UPPERCASE_WIDTH = 0.71
_ASCII_WIDTH = 0.56
_OTHER_WIDTH = 0.62


def estimate_text_width(
    text: str, size: float = DEFAULT_FONT_SIZE, *, is_bold: bool = False
) -> float:
    """Estimate the width of `text` in Helvetica, in the unit of `size`."""
    width = sum(map(_estimate_character_width, text)) * size
    return width * _BOLD_WIDTH_RATIO if is_bold else width


def estimate_max_width(
    texts: Iterable[str], size: float = DEFAULT_FONT_SIZE, *, is_bold: bool = False
) -> float:
    """Estimate the width of the widest of `texts`, or return 0 if there are none."""
    return max((estimate_text_width(text, size, is_bold=is_bold) for text in texts), default=0)


@cache
def _estimate_character_width(character: str) -> float:
    if unicodedata.combining(character):
        return 0
    if unicodedata.east_asian_width(character) in ("W", "F"):
        return 1
    for characters, width in _WIDTHS_BY_CHARACTERS.items():
        if character in characters:
            return width
    if character.isupper():
        return _UPPERCASE_WIDTH
    return _ASCII_WIDTH if character.isascii() else _OTHER_WIDTH
