"""Resolving a command's MODEL argument: a saved file, a run id or `latest`."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from dtframe.errors import UserError
from dtframe.tracking import tags
from dtframe.tracking.store import Run, TrackingStore

LATEST = "latest"
_RUN_ID_PREFIX = re.compile(r"[0-9a-f]{6,32}")


@contextmanager
def fetch_model_file(model: str, uri: str | None = None) -> Iterator[Path]:
    """Yield the path of the saved model that `model` names. It is valid until the context exits.

    A run id may be shortened to six characters or more. A file does not import MLflow.
    """
    path = Path(model).expanduser()
    if path.exists() and not path.is_dir():
        yield path
        return
    if model != LATEST and not _RUN_ID_PREFIX.fullmatch(model):
        raise UserError(f"There is no model file {model!r}. Give a saved file, a run id or latest.")
    store = TrackingStore(uri, create=False)
    run = find_run(store, model)
    artifact_path = run.data.tags[tags.MODEL]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, artifact_path)
        path.write_bytes(store.read_artifact(run.info.run_id, artifact_path))
        yield path


def find_run(store: TrackingStore, id_prefix: str) -> Run:
    """Find the finished run with a model whose id starts with `id_prefix`, or the latest one."""
    filter_string = f"tags.`{tags.MODEL}` LIKE '%'"
    description = "a model"
    if id_prefix != LATEST:
        filter_string += f" AND attributes.run_id LIKE '{id_prefix}%'"
        description += f" and the id {id_prefix}"
    runs = list(islice(store.search_runs(filter_string, page_size=2), 2))
    if not runs:
        raise UserError(f"No finished run in {store} has {description}. See them with: dtframe ui")
    if id_prefix != LATEST and len(runs) > 1:
        raise UserError(f"Several runs have an id that starts with {id_prefix}. Give more of it.")
    return runs[0]
