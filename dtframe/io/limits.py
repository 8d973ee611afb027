"""Limits on the size of a table that is read from a file."""

from pathlib import Path

lazy import psutil

from dtframe.errors import UserError

MAX_COLUMN_COUNT = 100_000
MAX_LINE_LENGTH = 16_000_000  # characters
BYTES_PER_CELL = 12  # in addition to its text: a 4-byte offset and a float64
MAX_UNCHECKED_BYTES = 100e6  # a smaller table is assumed to fit in memory
_CGROUP_LIMIT_PATHS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def get_available_memory() -> float:
    """Return the available memory in bytes, at most a container's limit."""
    texts = [path.read_text().strip() for path in _CGROUP_LIMIT_PATHS if path.exists()]
    container_limits = [int(text) for text in texts if text.isdigit()]
    return min([psutil.virtual_memory().available, *container_limits])


def check_memory(required_bytes: float, allocated_bytes: float = 0) -> None:
    """Raise unless `required_bytes`, which include `allocated_bytes`, fit in memory."""
    if required_bytes <= MAX_UNCHECKED_BYTES:
        return
    available_bytes = get_available_memory() + allocated_bytes
    if required_bytes > available_bytes:
        raise UserError(
            f"The table is too large: it needs at least {required_bytes / 1e9:.1f} GB of memory "
            f"and {available_bytes / 1e9:.1f} GB is available. Use a sample of its rows, or fewer "
            "columns."
        )


def check_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMN_COUNT:
        raise UserError(
            f"The table has {column_count:,} columns and the limit is {MAX_COLUMN_COUNT:,}. "
            "Each sample must be a row, and each feature a column."
        )
