"""The estimator methods that write the fitted model as a file, text, a diagram or code."""

import os
from typing import Any

from dtframe.estimators.estimator import Estimator
from dtframe.files import write_atomically
lazy from dtframe.export.dot import to_dot
lazy from dtframe.export.formats import infer_format, render_model
lazy from dtframe.export.python import to_python
lazy from dtframe.export.rules import to_rules
lazy from dtframe.export.sql.statement import to_sql
lazy from dtframe.export.svg import to_svg
lazy from dtframe.export.text import to_text
lazy from dtframe.serialization.saved_format import save_model


class ExportMixin(Estimator):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `dtframe.load` and `dtframe predict`.

        Parameters
        ----------
        path : str or path
            The output file. It is replaced atomically.
        """
        save_model(self._get_model(), path)

    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write the model in the format that the file extension names.

        Parameters
        ----------
        path : str or path
            The output file, such as `tree.svg`, `.png`, `.pdf`, `.html`, `.sql` or `.py`.
        **options
            The parameters of the matching `to_*` method.
        """
        write_atomically(path, render_model(self._get_model(), infer_format(path), **options))

    def to_text(self, **options: Any) -> str:
        """Format the model as indented text, with one line per node.

        Parameters
        ----------
        **options
            `max_depth` is the depth below which leaves are only counted. For an ensemble, `tree`
            is the index of the tree to show.

        Returns
        -------
        str
        """
        return to_text(self._get_model(), **options)

    def to_svg(self, **options: Any) -> str:
        """Draw the model as an SVG diagram.

        Parameters
        ----------
        **options
            `max_leaves` and `max_depth` limit how much of a large tree is shown. For an ensemble,
            `tree` is the index of the tree to show.

        Returns
        -------
        str
        """
        return to_svg(self._get_model(), **options)

    def to_dot(self, **options: Any) -> str:
        """Write the diagram of a single tree in Graphviz's DOT language.

        Parameters
        ----------
        **options
            `max_leaves` and `max_depth`, as in `to_svg`.

        Returns
        -------
        str
        """
        return to_dot(self._get_model(), **options)

    def to_rules(self, **options: Any) -> str:
        """Write the model as if-then rules, of which exactly one matches any row.

        Parameters
        ----------
        **options
            `partial=True` allows a tree that divides rows among children; no rule matches those.

        Returns
        -------
        str
            One rule per line.
        """
        return to_rules(self._get_model(), **options)

    def to_sql(self, dialect: str = "standard", **options: Any) -> str:
        """Write the model as one SQL `CASE` expression.

        Parameters
        ----------
        dialect : str, default="standard"
            The database engine, such as "postgres", "sqlite" or "duckdb".
        **options
            `output` selects the probability of one class, or one of several targets. `partial` is
            as in `to_rules`.

        Returns
        -------
        str
        """
        return to_sql(self._get_model(), dialect, **options)

    def to_python(self) -> str:
        """Return the source of a module with `predict(row)`. It has no dependencies."""
        return to_python(self._get_model())

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted estimator shows as its diagram."""
        if "model_" not in vars(self):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "image/svg+xml": self.to_svg()}

    @property
    def _repr_html_(self) -> Any:
        if "model_" in vars(self):  # a notebook would prefer HTML to the diagram
            raise AttributeError("_repr_html_")
        return super()._repr_html_
