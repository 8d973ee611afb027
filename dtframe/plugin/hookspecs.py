"""One pluggy hook per role, through which a module provides its components.

The decorators implement these hooks, and their docstrings state each role's contract.
"""

# mypy: disable-error-code="empty-body"

import pluggy

from dtframe.plugin.component import ComponentSpec

PROJECT_NAME = "dtframe"
hookspec = pluggy.HookspecMarker(PROJECT_NAME)
hookimpl = pluggy.HookimplMarker(PROJECT_NAME)


def get_hook_name(role: str) -> str:
    return f"{PROJECT_NAME}_{role}"


@hookspec
def dtframe_criterion() -> list[ComponentSpec]:
    """Return the module's criteria and impurities, which score candidate splits."""


@hookspec
def dtframe_stopping_rule() -> list[ComponentSpec]:
    """Return the module's stopping rules, which reject splits."""


@hookspec
def dtframe_pruner() -> list[ComponentSpec]:
    """Return the module's pruners, which replace subtrees with leaves."""


@hookspec
def dtframe_splitter() -> list[ComponentSpec]:
    """Return the module's splitters, which search the candidate splits of a column."""


@hookspec
def dtframe_selector() -> list[ComponentSpec]:
    """Return the module's selectors, which choose the column that a node splits on."""


@hookspec
def dtframe_missing() -> list[ComponentSpec]:
    """Return the module's missing policies, which route rows with missing values."""


@hookspec
def dtframe_leaf() -> list[ComponentSpec]:
    """Return the module's leaf fitters, which compute each node's prediction."""


@hookspec
def dtframe_learner() -> list[ComponentSpec]:
    """Return the module's learners, which build a model."""
