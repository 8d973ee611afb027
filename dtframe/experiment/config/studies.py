"""Finding studies: the YAML files of settings that `experiment=NAME` selects."""

from pathlib import Path

from dtframe.errors import make_unknown_name_error
from dtframe.resources import get_resource_directory


def list_studies() -> dict[str, Path]:
    """List the bundled studies by name. Those of the working directory take precedence."""
    directories = (get_resource_directory("experiments"), Path("experiments"))
    return {
        path.stem: path for directory in directories for path in sorted(directory.glob("*.y*ml"))
    }


def find_study(name_or_path: str) -> Path:
    studies = list_studies()
    if name_or_path in studies:
        return studies[name_or_path]
    path = Path(name_or_path).expanduser()
    if path.is_file():
        return path
    hint = "Studies are YAML files in experiments/."
    raise make_unknown_name_error("study", name_or_path, studies, hint)
