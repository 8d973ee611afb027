"""The roles that a component can fill, and the inputs that each role provides.

As with pytest, those inputs are called fixtures: a function names the ones that it needs, and its
other arguments are its parameters. `rng` is a seeded NumPy generator. `weight_unit` is the weight
that counts as one row: 1, or the mean training weight if that is lower.
"""

FIXTURES = {
    "criterion": ("split", "rng", "weight_unit"),
    "stopping_rule": ("nodes", "split", "best", "tree", "training", "rng", "weight_unit"),
    "pruner": ("tree", "training", "held_out", "regrow", "trainer", "rng", "weight_unit"),
    "splitter": ("segments", "categories", "rng", "weight_unit"),
    "selector": ("columns", "best_splits", "rng", "weight_unit"),
    "missing": ("missing_values", "rng"),
    "leaf": ("tree", "training", "rng", "weight_unit"),
    "learner": ("trainer", "sample", "samples", "rng"),
}
ROLES = tuple(FIXTURES)

# A component of these roles takes exactly one of these fixtures. A component of another role takes
# the role's first fixture, under any argument name.
EXCLUSIVE_FIXTURES = {
    "stopping_rule": ("nodes", "split", "best", "tree", "training"),
    "splitter": ("segments", "categories"),
    "learner": ("sample", "samples"),
}

# Fixtures whose last axis indexes independent entries.
BATCH_FIXTURES = ("split", "nodes", "best")
# Fixtures whose arrays cannot be read-only, and are compared before and after a call instead.
WRITEABLE_FIXTURES = ("nodes", "tree", "training", "held_out")

_DISPLAY_NAMES = {"missing": "missing policy", "leaf": "leaf fitter"}


def format_role(role: str) -> str:
    """Return the role's name as it appears in messages."""
    return _DISPLAY_NAMES.get(role, role.replace("_", " "))
