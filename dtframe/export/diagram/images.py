"""Encoding a matplotlib figure as SVG, PNG or PDF, and the fonts to draw it with."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

lazy import matplotlib
lazy from matplotlib import font_manager
lazy from matplotlib.figure import Figure

from dtframe.errors import UserError

IMAGE_FORMATS = ("svg", "png", "pdf")
POINTS_PER_INCH = 72
HELVETICA_FONTS = ("Arial", "Liberation Sans", "Helvetica")  # these have the same metrics

_SANS_SERIF_FONTS = [*HELVETICA_FONTS, "DejaVu Sans"]
_CJK_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "WenQuanYi Zen Hei")
_PIXELS_PER_POINT = 2
_MAX_PIXELS = 16_000  # on one side of a PNG
# matplotlib reads these only from rcParams, so they are set for the duration of one call.
_ENCODING_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",  # text elements, not outlines
    "svg.hashsalt": "dtframe",  # reproducible element ids
    "pdf.fonttype": 42,  # TrueType, so that text can be searched
    "font.sans-serif": _SANS_SERIF_FONTS,
    "savefig.bbox": None,  # a tight box would draw the figure twice
}
_NO_SVG_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def infer_image_format(path: str | os.PathLike[str]) -> str:
    """Return the member of `IMAGE_FORMATS` that the extension of `path` names."""
    image_format = Path(path).suffix.removeprefix(".").lower()
    if image_format not in IMAGE_FORMATS:
        raise UserError(f"The file name {str(path)!r} must end in .svg, .png or .pdf.")
    return image_format


@cache
def find_fonts() -> list[str]:
    """Return the installed fonts to draw text with, in order of preference."""
    installed_fonts = set(font_manager.get_font_names())
    return [name for name in (*_SANS_SERIF_FONTS, *_CJK_FONTS) if name in installed_fonts]


def get_text_style() -> dict[str, Any]:
    """Return the properties of a `Text` that shows a user's names literally, `$` included."""
    # The generic name gives an SVG viewer alternatives. The others supply missing glyphs.
    family = ["sans-serif", *find_fonts()[1:]]
    return {"parse_math": False, "usetex": False, "family": family}


def create_figure() -> Figure:
    """Return a figure outside pyplot, without a layout engine, whose pixels are points."""
    figure = Figure(dpi=POINTS_PER_INCH)
    figure.set_layout_engine("none")
    return figure


def encode_figure(figure: Figure, image_format: str) -> bytes:
    """Return the contents of a file in one of `IMAGE_FORMATS`."""
    buffer = io.BytesIO()
    with _use_encoding_settings(), warnings.catch_warnings():
        if image_format == "svg":
            # The program that displays the file supplies the glyphs.
            warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font|Matplotlib current")
            figure.savefig(buffer, format="svg", metadata=_NO_SVG_METADATA, facecolor="white")
            content = buffer.getvalue()
            return content[content.index(b"<svg") :]  # without a prolog, HTML can embed it
        max_dpi = _MAX_PIXELS / max(figure.get_size_inches())
        dpi = min(_PIXELS_PER_POINT * POINTS_PER_INCH, max_dpi)
        figure.savefig(buffer, format=image_format, dpi=dpi, facecolor="white")
    return buffer.getvalue()


@contextmanager
def _use_encoding_settings() -> Iterator[None]:
    """Like `matplotlib.rc_context`, which takes a millisecond to copy all other settings too."""
    original_settings = {key: matplotlib.rcParams[key] for key in _ENCODING_SETTINGS}
    try:
        matplotlib.rcParams.update(_ENCODING_SETTINGS)
        yield
    finally:
        matplotlib.rcParams.update(original_settings)
