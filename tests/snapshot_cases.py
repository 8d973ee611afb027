"""The fits and runs whose results `tests/snapshot/` pins, and the script that records them.

    python tests/snapshot_cases.py models [CASE ...]
    python tests/snapshot_cases.py store

The recorded files come from release 0.1.0. Record a case again only if a change is meant to alter
it. Never record the store again: it is the fixture for stores that the release wrote.
"""

import json
import lzma
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import dtframe

SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshot"
MODELS_FILE = SNAPSHOT_DIRECTORY / "models.json.xz"
STORE_ARCHIVE = SNAPSHOT_DIRECTORY / "store.tar.xz"

CLASSIFICATION_TABLES = ("titanic", "glass")  # categories and missing values; six classes
REGRESSION_TABLES = ("car_prices", "airquality")  # categories; missing values


def make_choices(key, names, **shared_params):
    return {f"{key}={name}": {key: name, **shared_params} for name in names.split()}


SHARED_CHOICES = {
    "default": {},
    "first_splits": {"first_splits": "FIRST_COLUMN", "max_depth": 4},
    **make_choices("recipe", "cart chaid ctree stump oc1"),
    **make_choices("recipe", "fuzzy model_tree", max_depth=3),
    **make_choices("learner", "auto"),
    **make_choices("learner", "optimal", max_depth=2),
    **make_choices("learner", "evolutionary mcmc", steps=3000),
    **make_choices("learner", "adaboost gradient_boosting", n_estimators=4),
    **make_choices(
        "learner",
        "bagging random_forest extra_trees committee rotation_forest",
        n_estimators=3,
        max_depth=5,
    ),
    **make_choices("criterion", "p_value pairwise_variance random variance", max_depth=4),
    **make_choices("splitter", "multiway one_vs_rest random random_subset", max_depth=4),
    **make_choices("selector", "leave_one_out near_best two_stage", max_depth=4),
    **make_choices("missing", "fractional majority surrogate", max_depth=4),
    **make_choices("pruner", "cost_complexity reduced_error"),
    **make_choices("leaf", "shrinkage", max_leaf_nodes=12),
}
CLASSIFICATION_CHOICES = {
    **make_choices("recipe", "id3 c45"),
    **make_choices("learner", "decision_list decision_graph"),
    **make_choices(
        "criterion",
        "chi_square discrepancy dual_information_distance entropy gain_ratio goodness hellinger "
        "kolmogorov_smirnov misclassification positive_correctness renyi true_positive_rate "
        "tsallis twoing youden",
        max_depth=4,
    ),
    **make_choices("pruner", "error_based mdl merge_siblings minimum_error pessimistic"),
    **make_choices("leaf", "laplace", max_depth=4),
    "class_weight=balanced": {"class_weight": "balanced", "max_depth": 4},
}
REGRESSION_CHOICES = {
    **make_choices("recipe", "dissimilarity"),
    **make_choices("learner", "mars", degree=2),
    **make_choices("criterion", "absolute_error poisson", max_depth=4),
}
CASES = {
    f"{table} {name}": (make_estimator, table, params)
    for make_estimator, tables, choices in (
        (dtframe.classifier, CLASSIFICATION_TABLES, SHARED_CHOICES | CLASSIFICATION_CHOICES),
        (dtframe.regressor, REGRESSION_TABLES, SHARED_CHOICES | REGRESSION_CHOICES),
    )
    for table in tables
    for name, params in choices.items()
}

STORE_INPUT_FILES = {
    "plugins/cubic.py": (
        "import dtframe\n\n\n@dtframe.impurity\ndef cubic(p):\n    return 1 - (p**3).sum(axis=0)\n"
    ),
    "loans.csv": "income;branch;approved\n"
    + "".join(
        f"{1000 + 37 * row},50;00{row % 3};{'yes' if row % 11 and row > 25 else 'no'}\n"
        for row in range(60)
    ),
}
STORE_COMMANDS = (
    "data=titanic",
    "data=airquality evaluation=holdout recipe=cart",
    "data.path=loans.csv data.class_weight=balanced evaluation=none",
    "data=kyphosis learner=random_forest learner.n_estimators=3",
    "-m data=iris criterion=cubic,entropy n_jobs=1",
)


def fit_case(name):
    """Return the fitted estimator of a case, and the rows that it is asked to predict."""
    make_estimator, table, params = CASES[name]
    X, y = dtframe.load_table(table)
    if "first_splits" in params:
        params = params | {"first_splits": [X.columns[0]]}
    rows = X.iloc[:: len(X) // 20]
    missing_mask = np.random.default_rng(0).random(rows.shape) < 0.15
    return make_estimator(**params).fit(X, y), rows.mask(missing_mask)


def predict_scores(estimator, rows):
    return getattr(estimator, "predict_proba", estimator.predict)(rows)


def read_snapshots():
    return json.loads(lzma.decompress(MODELS_FILE.read_bytes()))


def record_models(names):
    snapshots = read_snapshots() if names else {}
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model.json")
        for name in names or CASES:
            estimator, rows = fit_case(name)
            estimator.save(model_path)
            snapshots[name] = {
                "saved_model": model_path.read_text(),
                "scores": predict_scores(estimator, rows).tolist(),
            }
    MODELS_FILE.write_bytes(lzma.compress(json.dumps(snapshots).encode()))


def record_store():
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "plugins").mkdir()
        for name, content in STORE_INPUT_FILES.items():
            Path(directory, name).write_text(content)
        for command in STORE_COMMANDS:
            arguments = [sys.executable, "-m", "dtframe.cli", "run", *command.split()]
            subprocess.run(arguments, cwd=directory, check=True)
        shutil.make_archive(str(SNAPSHOT_DIRECTORY / "store"), "xztar", directory)


if __name__ == "__main__":
    if sys.argv[1] == "store":
        record_store()
    else:
        record_models(sys.argv[2:])
