"""Write the API reference in docs/api/ from the docstrings.

python docs/generate_api.py
"""

import re
from pathlib import Path

import griffe
import griffe2md

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
API_DIRECTORY = PROJECT_DIRECTORY / "docs" / "api"
PAGES = {  # file name: title, and the subpackages whose public names the page documents
    "estimators.md": (
        "Estimators and comparisons",
        {"estimators", "comparison", "data", "errors", "export", "plotting"},
    ),
    "plugins.md": ("Defining plugins", {"plugin", "testing", "compilation", "progress"}),
    "interfaces.md": ("What plugins receive and return", {"interfaces", "engine"}),
    "training.md": ("Tables and training", {"tabular", "training"}),
    "models.md": ("Models", {"models"}),
}
RENDER_OPTIONS = griffe2md.default_config | {
    "docstring_style": "numpy",
    "members_order": "source",
    "show_bases": False,
    "show_if_no_docstring": False,
    "show_object_full_path": False,
    "show_root_full_path": False,
    "show_root_members_full_path": False,
    "summary": False,
}
CLASSES_WITH_INHERITED_MEMBERS = {"TreeClassifier"}  # other classes list only their own
TYPE_LINK = re.compile(r"\[([^][]+)\]\(#[^()]*\)")  # griffe2md links every type to an anchor


def load_public_objects() -> dict[str, griffe.Object]:
    """Return the definition of each name in `dtframe.__all__`."""
    package = griffe.load("dtframe", search_paths=[PROJECT_DIRECTORY], docstring_parser="numpy")
    return {name: package[name].final_target for name in map(str, package.exports)}


def render_pages() -> dict[str, str]:
    """Return the content of each page, by file name."""
    pages = {}
    page_names = {}
    for file_name, (title, subpackages) in PAGES.items():
        pages[file_name] = f"# {title}\n\n<!-- Written by docs/generate_api.py -->\n"
        page_names |= dict.fromkeys(subpackages, file_name)
    for name, definition in sorted(load_public_objects().items(), key=lambda item: item[0].lower()):
        options = RENDER_OPTIONS | {"inherited_members": name in CLASSES_WITH_INHERITED_MEMBERS}
        if definition.is_type_alias:  # griffe2md has no template for these
            text = f"## `{name}`\n\n`{definition.value}`\n\n{definition.docstring.value}\n"
        else:
            text = griffe2md.render_object_docs(definition, options, format_md=True)
        subpackage = definition.path.split(".")[1]
        pages[page_names[subpackage]] += "\n" + TYPE_LINK.sub(r"\1", text)
    return pages


if __name__ == "__main__":
    API_DIRECTORY.mkdir(exist_ok=True)
    for file_name, content in render_pages().items():
        (API_DIRECTORY / file_name).write_text(content, "utf-8")
