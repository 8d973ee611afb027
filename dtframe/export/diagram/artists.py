"""A diagram as matplotlib artists, for PNG, PDF and a caller's `Axes`."""

from typing import Any

from matplotlib import patches
from matplotlib.axes import Axes
from matplotlib.path import Path

from dtframe.export.diagram.elements import Circle, Diagram, Line, Rectangle, Text
from dtframe.export.diagram.images import (
    HELVETICA_FONTS,
    POINTS_PER_INCH,
    create_figure,
    encode_figure,
    find_fonts,
    get_text_style,
)
from dtframe.export.diagram.text_metrics import DEJAVU_WIDTH_RATIO

_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}
_DASH_PATTERN = (0, (4, 3))


def render_diagram(diagram: Diagram, image_format: str) -> bytes:
    """Return `diagram` as the contents of a file, at one point per pixel of the diagram."""
    figure = create_figure()
    figure.set_size_inches(diagram.width / POINTS_PER_INCH, diagram.height / POINTS_PER_INCH)
    add_artists(figure.add_axes((0, 0, 1, 1)), diagram)
    return encode_figure(figure, image_format)


def add_artists(ax: Axes, diagram: Diagram) -> None:
    """Draw `diagram` on `ax`. Fonts and line widths are scaled to the current size of `ax`."""
    pixels_per_unit = min(ax.bbox.width / diagram.width, ax.bbox.height / diagram.height)
    scale = pixels_per_unit * POINTS_PER_INCH / ax.figure.dpi
    font_scale = scale if find_fonts()[0] in HELVETICA_FONTS else scale / DEJAVU_WIDTH_RATIO
    ax.set(xlim=(0, diagram.width), ylim=(diagram.height, 0), aspect="equal")
    ax.set_axis_off()
    for zorder, element in enumerate(diagram.elements):
        if isinstance(element, Text):
            ax.text(
                element.x,
                element.y,
                element.text,
                size=element.size * font_scale,
                color=element.fill,
                weight="bold" if element.is_bold else "normal",
                horizontalalignment=_ALIGNMENTS[element.anchor],
                rotation=element.rotation,
                rotation_mode="anchor",
                zorder=zorder,
                **get_text_style(),
            )
        else:
            patch = _make_patch(element, scale)
            patch.set_zorder(zorder)
            ax.add_artist(patch)  # add_patch would compute data limits, which is slow


def _make_patch(element: Rectangle | Line | Circle, scale: float) -> patches.Patch:
    if isinstance(element, Line):
        code = Path.CURVE4 if element.is_curve else Path.LINETO
        path = Path(element.points, [Path.MOVETO, *(code for _ in element.points[1:])])
        width = element.width * scale
        return patches.PathPatch(path, fill=False, ec=element.stroke, lw=width, joinstyle="round")
    style: dict[str, Any] = {"fc": element.fill, "ec": element.stroke, "lw": scale}
    if isinstance(element, Circle):
        return patches.Circle((element.x, element.y), element.radius, **style)
    radius = element.corner_radius
    return patches.FancyBboxPatch(
        (element.x, element.y),
        element.width,
        element.height,
        boxstyle=f"round,pad=0,rounding_size={radius}" if radius else "square,pad=0",
        linestyle=_DASH_PATTERN if element.is_dashed else "solid",
        **style,
    )
