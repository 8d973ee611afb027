"""Times one fit of a peer. `peers.py` runs it in the peers' interpreter, which has no dtframe.

    python peer_runner.py DIRECTORY

It reads `request.json` and `table.npz` from DIRECTORY, and writes `result.json` there.
It and `timing.py` must run on Python 3.12.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from timing import measure_seconds


def measure_ydf(X: np.ndarray, y: np.ndarray, learner: str, **options: Any) -> dict[str, float]:
    import ydf

    table = {f"x{index}": column for index, column in enumerate(X.T)} | {"y": y}
    trainer = getattr(ydf, learner)(label="y", num_threads=1, **options)
    return {"seconds": measure_seconds(lambda: trainer.train(table, verbose=0), warm_up=False)}


def measure_pystreed(X: np.ndarray, y: np.ndarray, **options: Any) -> dict[str, float]:
    from pystreed import STreeDClassifier

    model = STreeDClassifier(**options)
    fit_seconds = measure_seconds(model.fit, X, y, warm_up=False)
    return {"seconds": fit_seconds, "error_count": int((model.predict(X) != y).sum())}


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    request = json.loads((directory / "request.json").read_text())
    measure = {"ydf": measure_ydf, "pystreed": measure_pystreed}[request.pop("peer")]
    with np.load(directory / "table.npz") as arrays:
        result = measure(arrays["X"], arrays["y"], **request)
    (directory / "result.json").write_text(json.dumps(result))
