"""The `Axes` that a plot function creates when it is not given one."""

import os
from typing import Self

from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from dtframe.export.diagram.images import create_figure, encode_figure, infer_image_format
from dtframe.export.diagram.palette import BORDER_COLOR, GRID_COLOR, SECONDARY_COLOR
from dtframe.files import write_atomically

_TICK_FONT_SIZE = 9
_MAX_TICK_INTERVALS = 6
_BORDER_WIDTH = 1


class PlotAxes(Axes):
    """A matplotlib `Axes` that can save its figure, and displays it in a notebook.

    It is the only `Axes` of a figure that pyplot does not manage. To use `pyplot.show` or
    subplots, pass an `Axes` of your own to the plot function.

    Examples
    --------
    >>> X, y = dtframe.load_table("iris")
    >>> ax = dtframe.TreeClassifier().fit(X, y).plot("importances")
    >>> ax.set_xlim(0, 1)
    (0.0, 1.0)
    >>> ax.to_svg()[:4]
    '<svg'
    """

    figure: Figure

    @classmethod
    def from_new_figure(cls) -> Self:
        """Create a figure, and return its styled `Axes`."""
        figure = create_figure()
        FigureCanvasSVG(figure)
        ax = cls(figure, (0, 0, 1, 1))
        figure.add_axes(ax)
        ax.spines[:].set_visible(False)  # one border is faster to draw than four spines
        ax.patch.set(edgecolor=BORDER_COLOR, linewidth=_BORDER_WIDTH)
        ax.locator_params(nbins=_MAX_TICK_INTERVALS)
        ax.set_axisbelow(True)
        ax.tick_params(
            bottom=False,
            left=False,
            pad=1,
            labelsize=_TICK_FONT_SIZE,
            labelcolor=SECONDARY_COLOR,
            grid_color=GRID_COLOR,
        )
        return ax

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the figure to a file.

        Parameters
        ----------
        path : str or path-like
            The file name. Its extension selects the format: .svg, .png or .pdf.
        """
        write_atomically(path, encode_figure(self.figure, infer_image_format(path)))

    def to_svg(self) -> str:
        """Return the figure as SVG.

        Returns
        -------
        str
            An `<svg>` element, in which labels are text.
        """
        return encode_figure(self.figure, "svg").decode()

    def remove_artists(self) -> None:
        """Remove what was plotted. Unlike `clear`, keep the ticks, which are slow to build."""
        for artist in [*self.lines, *self.patches, *self.collections, *self.texts]:
            artist.remove()
        if legend := self.get_legend():
            legend.remove()

    def _repr_svg_(self) -> str:
        return self.to_svg()
