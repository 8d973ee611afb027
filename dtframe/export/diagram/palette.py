"""The colors of diagrams and plots, chosen for the common forms of color blindness."""

import numpy as np

FOREGROUND_COLOR = "#1c2430"
SECONDARY_COLOR = "#5b6673"
BACKGROUND_COLOR = "#ffffff"
BORDER_COLOR = "#c9d0d8"
BRANCH_COLOR = "#c3cbd5"
GRID_COLOR = "#e4e8ed"

ORANGE = "#e69f00"
BLUE = "#0072b2"
VERMILION = "#d55e00"

# Okabe and Ito's palette, then Paul Tol's muted and light palettes. Twenty colors cannot all be
# distinguished, so a class is always labeled too.
_CLASS_COLORS = [
    ORANGE, BLUE, "#009e73", "#cc79a7", "#56b4e9", VERMILION, "#f0e442", "#332288",
    "#882255", "#999933", "#44aa99", "#117733", "#aa4499", "#ddcc77", "#cc6677", "#99ddff",
    "#bbcc33", "#ffaabb", "#555555", "#ee8866",
]  # fmt: skip
# Shape (stop, RGB channel), from light to dark.
_VIRIDIS = np.array([(253, 231, 37), (94, 201, 98), (33, 145, 140), (59, 82, 139), (68, 1, 84)])


def get_class_color(index: int) -> str:
    return _CLASS_COLORS[index % len(_CLASS_COLORS)]


def compute_value_color(fraction: float) -> str:
    """Return the color at `fraction` of the reversed viridis scale: light at 0, dark at 1."""
    stops = np.linspace(0, 1, len(_VIRIDIS))
    channels = bytes(round(np.interp(fraction, stops, channel)) for channel in _VIRIDIS.T)
    return f"#{channels.hex()}"


def lighten_color(color: str, opacity: float) -> str:
    """Return the opaque color that `color` has at `opacity` on a white background."""
    channels = bytes(round(255 - (255 - value) * opacity) for value in bytes.fromhex(color[1:]))
    return f"#{channels.hex()}"
