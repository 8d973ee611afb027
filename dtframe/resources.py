"""The locations of bundled directories, in a wheel and in a checkout."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parent


def get_resource_directory(name: str) -> Path:
    """Return a top-level project directory, such as `conf`. The wheel has it inside the package."""
    packaged_directory = PACKAGE_DIRECTORY / name
    return packaged_directory if packaged_directory.is_dir() else PACKAGE_DIRECTORY.parent / name
