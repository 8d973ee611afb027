"""The embedded store: an SQLite file with `mlruns/` beside it, which may be moved or copied."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlparse

lazy from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
lazy from mlflow.utils.file_utils import local_file_uri_to_path

from dtframe.errors import UserError

SQLITE_PREFIX = "sqlite:///"
DEFAULT_FILE_NAME = "mlflow.db"
DEFAULT_URI = SQLITE_PREFIX + DEFAULT_FILE_NAME
# An experiment tag: the URI of `mlruns/` when the store was last opened.
ARTIFACT_ROOT_TAG = "dtframe.artifact_root"
# By SQL table, the column in which MLflow stores an absolute artifact URI.
ARTIFACT_URI_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}
LOCK_TIMEOUT_SECONDS = 60


def is_file_uri(uri: str) -> bool:
    """Return whether `uri` is a `file:` URI or a plain path."""
    scheme = urlparse(uri).scheme
    return scheme == "file" or len(scheme) < 2  # a single letter is a Windows drive


def parse_database_path(uri: str) -> Path | None:
    """Return the file of an SQLite store, or None for a server or another database."""
    if uri.startswith(SQLITE_PREFIX):
        return Path(unquote(uri.removeprefix(SQLITE_PREFIX))).expanduser().resolve()
    if uri != "databricks" and (is_file_uri(uri) or urlparse(uri).scheme == "sqlite"):
        raise UserError(
            f"{uri!r} is not a supported MLflow tracking URI. Use a database, as in "
            "sqlite:///runs/mlflow.db, or a server, as in http://127.0.0.1:5000."
        )
    return None


def format_database_uri(database_path: Path) -> str:
    return SQLITE_PREFIX + str(database_path).replace("%", "%25").replace("?", "%3F")


def get_artifact_root(database_path: Path) -> str:
    """Return the URI of the `mlruns/` directory beside the database."""
    return (database_path.parent / "mlruns").as_uri()


def prepare_database(database_path: Path) -> None:
    """Create the database if it does not exist, or update its artifact URIs if it has moved."""
    if database_path.exists():
        _relocate_artifacts(database_path)
    else:
        database_path.parent.mkdir(parents=True, exist_ok=True)
        content = _build_empty_database(get_artifact_root(database_path))
        _write_if_absent(database_path, content)


def _build_empty_database(artifact_root: str) -> bytes:
    """Run MLflow's migrations on a private file, because a race or a kill would corrupt it."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, DEFAULT_FILE_NAME)
        SqlAlchemyStore(format_database_uri(path), artifact_root).engine.dispose()
        return path.read_bytes()


def _write_if_absent(path: Path, content: bytes) -> None:
    """Create `path` atomically, unless another process creates it first."""
    # In the same directory, because a hard link cannot cross file systems.
    temporary_path = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        with temporary_path.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        try:
            os.link(temporary_path, path)
        except OSError:  # the file exists, or the file system has no hard links
            if not path.exists():
                temporary_path.rename(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _relocate_artifacts(database_path: Path) -> None:
    """Rewrite the absolute artifact URIs with SQL, since MLflow has no API that changes them."""
    new_root = get_artifact_root(database_path)
    connection = sqlite3.connect(database_path, timeout=LOCK_TIMEOUT_SECONDS)
    with closing(connection), connection:
        old_roots = _find_other_roots(connection, new_root)
        if not old_roots or not os.access(database_path, os.W_OK):
            return
        for old_root in old_roots:
            for table in ARTIFACT_URI_COLUMNS:
                _replace_root(connection, table, old_root, new_root)
        statement = "UPDATE experiment_tags SET value = ? WHERE key = ?"
        connection.execute(statement, (new_root, ARTIFACT_ROOT_TAG))


def _find_other_roots(connection: sqlite3.Connection, root: str) -> list[str]:
    query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
    try:
        return [value for (value,) in connection.execute(query, (ARTIFACT_ROOT_TAG, root))]
    except sqlite3.OperationalError:  # an empty file, in which MLflow will create the tables
        return []


def _replace_root(connection: sqlite3.Connection, table: str, old_root: str, new_root: str) -> None:
    column = ARTIFACT_URI_COLUMNS[table]
    for row_id, old_uri in connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
        if not f"{old_uri}/".startswith(f"{old_root}/"):
            continue
        new_uri = new_root + old_uri.removeprefix(old_root)
        # Artifacts that were not moved with the database are still read from their old location.
        if table == "experiments" or _uri_exists(new_uri) or not _uri_exists(old_uri):
            statement = f"UPDATE {table} SET {column} = ? WHERE rowid = ?"
            connection.execute(statement, (new_uri, row_id))


def _uri_exists(uri: str) -> bool:
    return os.path.exists(local_file_uri_to_path(uri))
