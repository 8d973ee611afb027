"""The loader of `runs:/ID/model`. The MLmodel file of every logged run names this module."""

from typing import Any

from dtframe.estimators.learners import load


def _load_pyfunc(path: str) -> Any:
    """MLflow calls this function by name, and then calls `predict` on the result."""
    return load(path)
