"""The summary that a learner may leave in its model's report."""

from dtframe.export.formatting import escape_control_characters
from dtframe.models.model import Model


def format_report_summary(model: Model) -> list[str]:
    """Return `model.report["summary"]` as one line, or no lines if it is absent."""
    if "summary" not in model.report:
        return []
    return [escape_control_characters(model.report["summary"])]
