"""The elements of a diagram, and their SVG. Coordinates are pixels from the top left."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from typing import Literal, NamedTuple

from dtframe.export.diagram.palette import BACKGROUND_COLOR, FOREGROUND_COLOR, SECONDARY_COLOR
from dtframe.export.diagram.text_metrics import DEFAULT_FONT_SIZE, estimate_text_width
from dtframe.export.formatting import truncate_middle

type Point = tuple[float, float]
type Element = Rectangle | Line | Circle | Text

MARGIN = 20  # around a diagram
TITLE_BASELINE = MARGIN + 10
TITLE_FONT_SIZE = 14
MAX_TITLE_LENGTH = 120
SMALL_FONT_SIZE = 11

_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_LEGEND_BASELINE = TITLE_BASELINE + 22
_LEGEND_LINE_HEIGHT = 17
_LEGEND_SPACING = 14  # after an entry, and under the legend
_SWATCH_SIZE = 10
_SWATCH_ADVANCE = 15
_MAX_LEGEND_LABEL_LENGTH = 50


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str = "none"
    stroke: str = "none"
    corner_radius: float = 0
    is_dashed: bool = False
    tooltip: str = ""

    def to_svg(self) -> str:
        attributes = (
            f'x="{self.x:.1f}" y="{self.y:.1f}" width="{self.width:.1f}" '
            f'height="{self.height:.1f}" rx="{self.corner_radius:g}" fill="{self.fill}" '
            f'stroke="{self.stroke}"'
        )
        if self.is_dashed:
            attributes += ' stroke-dasharray="4 3"'
        if self.tooltip:
            return f"<rect {attributes}><title>{escape(self.tooltip, quote=False)}</title></rect>"
        return f"<rect {attributes}/>"


class Line(NamedTuple):
    """A polyline, or a cubic Bezier curve with the four control points `points`."""

    points: list[Point]
    stroke: str
    width: float = 1
    is_curve: bool = False

    def to_svg(self) -> str:
        first, *others = (f"{x:.1f},{y:.1f}" for x, y in self.points)
        path = f"M{first}{'C' if self.is_curve else 'L'}{' '.join(others or [first])}"
        return (
            f'<path d="{path}" fill="none" stroke="{self.stroke}" '
            f'stroke-width="{self.width:.1f}" stroke-linejoin="round"/>'
        )


class Circle(NamedTuple):
    x: float
    y: float
    radius: float
    fill: str
    stroke: str

    def to_svg(self) -> str:
        return (
            f'<circle cx="{self.x:.1f}" cy="{self.y:.1f}" r="{self.radius:g}" '
            f'fill="{self.fill}" stroke="{self.stroke}"/>'
        )


class Text(NamedTuple):
    x: float
    y: float  # of the baseline
    text: str
    size: float = DEFAULT_FONT_SIZE
    fill: str = FOREGROUND_COLOR
    anchor: Literal["start", "middle", "end"] = "middle"
    is_bold: bool = False
    rotation: float = 0  # degrees, counterclockwise

    def to_svg(self) -> str:
        attributes = (
            f'x="{self.x:.1f}" y="{self.y:.1f}" font-size="{self.size:g}" fill="{self.fill}" '
            f'text-anchor="{self.anchor}"'
        )
        if self.is_bold:
            attributes += ' font-weight="bold"'
        if self.rotation:
            attributes += f' transform="rotate({-self.rotation:g} {self.x:.1f} {self.y:.1f})"'
        return f"<text {attributes}>{escape(self.text, quote=False)}</text>"


class LegendEntry(NamedTuple):
    color: str | None  # None for the marker of missing values
    label: str


@dataclass
class Diagram:
    """Elements in drawing order. The layout code sets `height` once it has added them."""

    width: float
    height: float = 0
    title: str = ""
    elements: list[Element] = field(default_factory=list, repr=False)

    def add(self, *elements: Element) -> None:
        self.elements += elements

    def add_title(self, baseline: float = TITLE_BASELINE) -> None:
        self.add(Text(MARGIN, baseline, self.title, TITLE_FONT_SIZE, anchor="start", is_bold=True))

    def add_legend(self, entries: Iterable[LegendEntry]) -> float:
        """Add `entries` in lines under the title, and return the y at which content may start."""
        x: float = MARGIN
        y = _LEGEND_BASELINE
        for color, full_label in entries:
            label = truncate_middle(full_label, _MAX_LEGEND_LABEL_LENGTH)
            width = _SWATCH_ADVANCE + estimate_text_width(label, SMALL_FONT_SIZE)
            if x + width > self.width - MARGIN:
                x = MARGIN
                y += _LEGEND_LINE_HEIGHT
            top = y + 1 - _SWATCH_SIZE
            if color is None:
                self.add(make_missing_marker(x + _SWATCH_SIZE / 2, top + _SWATCH_SIZE / 2))
            else:
                self.add(Rectangle(x, top, _SWATCH_SIZE, _SWATCH_SIZE, color, corner_radius=2))
            self.add(Text(x + _SWATCH_ADVANCE, y, label, SMALL_FONT_SIZE, SECONDARY_COLOR, "start"))
            x += width + _LEGEND_SPACING
        return y + _LEGEND_SPACING

    def to_svg(self) -> str:
        width = round(self.width)
        height = round(self.height)
        lines = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="{_FONTS}" role="img">',
            f"<title>{escape(self.title, quote=False)}</title>",
            Rectangle(0, 0, width, height, BACKGROUND_COLOR).to_svg(),
            *(element.to_svg() for element in self.elements),
            "</svg>\n",
        ]
        return "\n".join(lines)


def estimate_title_width(title: str) -> float:
    return estimate_text_width(title, TITLE_FONT_SIZE, is_bold=True)


def make_missing_marker(x: float, y: float) -> Circle:
    """Return the ring that marks the branch of missing values."""
    return Circle(x, y, 3.5, BACKGROUND_COLOR, FOREGROUND_COLOR)


def make_branch_curve(start: Point, end: Point, stroke: str, width: float) -> Line:
    """Return a curve that leaves `start` and reaches `end` vertically."""
    middle_y = (start[1] + end[1]) / 2
    return Line([start, (start[0], middle_y), (end[0], middle_y), end], stroke, width, True)
