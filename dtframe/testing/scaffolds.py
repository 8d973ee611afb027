"""Generating a working file, or an installable project, for a new plugin."""

import keyword
import re
from pathlib import Path
from string import Template

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.plugin.registry import get_registry
from dtframe.plugin.roles import ROLES, format_role

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
TEMPLATE_NAMES = ("impurity", *ROLES)
# The config keys and decorator names that differ from their role's name.
ROLE_ALIASES = {"stopping": "stopping_rule", "missing_policy": "missing", "leaf_fitter": "leaf"}
TEMPLATE_IDENTIFIERS = ("dtframe", "np", "abs", "len", "float", "int")  # must not be shadowed
HYDRA_LITERALS = ("null", "true", "false", "inf")


def write_scaffold(name: str, role: str, as_package: bool = False) -> list[Path]:
    """Write a plugin's files under the working directory, and return their paths.

    `role` may also be "impurity" or an alias. An existing file is never modified.
    """
    template_name = _get_template_name(role)
    _validate_name(name)
    if as_package:
        root = Path(f"dtframe-{name.replace('_', '-').lower().strip('-')}")
        templates_by_file = {
            root / f"dtframe_{name}.py": template_name,
            root / "pyproject.toml": "package/pyproject",
            root / "tests" / f"test_{name}.py": "package/test",
        }
    else:
        root = Path("plugins", f"{name}.py")
        templates_by_file = {root: template_name}
    if root.exists(follow_symlinks=False):
        raise UserError(f"{root} exists already, and was not modified. Choose another name.")
    role = "criterion" if template_name == "impurity" else template_name
    if get_registry().find_specs(role, name):
        raise UserError(
            f"There is a {format_role(role)} named {name!r} already. Choose another name."
        )
    for file, file_template in templates_by_file.items():
        template = Template((TEMPLATE_DIRECTORY / f"{file_template}.txt").read_text("utf-8"))
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(template.substitute(name=name, project=root.name))
    return list(templates_by_file)


def _get_template_name(role: str) -> str:
    role = role.replace("-", "_")
    template_name = ROLE_ALIASES.get(role, role)
    if template_name not in TEMPLATE_NAMES:
        raise make_unknown_name_error("role", role, TEMPLATE_NAMES)
    return template_name


def _validate_name(name: str) -> None:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        suggestion = re.sub("[^A-Za-z0-9]+", "_", name.removesuffix(".py"))
        suggestion = suggestion.lstrip("_0123456789").rstrip("_") or "my_plugin"
        raise UserError(
            f"{name!r} is not a valid plugin name: use letters, digits and _, starting with a "
            f"letter, as in {suggestion}."
        )
    if keyword.iskeyword(name) or name in TEMPLATE_IDENTIFIERS or name.lower() in HYDRA_LITERALS:
        raise UserError(f"{name!r} is reserved in Python or Hydra. Try my_{name}.")
