"""Every ```python and ```bash example of the manual runs, page by page, in an empty directory."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE_PATTERN = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The API reference's blocks are signatures; test_public_api.py runs its examples.
EXAMPLE_PAGES = [
    page
    for page in PAGES
    if page.parent.name != "api" and EXAMPLE_PATTERN.search(page.read_text("utf-8"))
]
SHELL_TEMPLATE = (
    "__import__('subprocess').run(['bash', '-eo', 'pipefail', '-c', {!r}], check=True)\n"
)


def get_page_name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=get_page_name)
def test_page_examples_run(page, tmp_path, empty_database):
    examples = EXAMPLE_PATTERN.findall(page.read_text("utf-8"))
    script = "".join(
        code if language == "python" else SHELL_TEMPLATE.format(code) for language, code in examples
    )
    (tmp_path / "examples.py").write_text(script, "utf-8")
    working_directory = tmp_path / "work"
    working_directory.mkdir()
    for file in ROOT / "run.py", empty_database:
        shutil.copy(file, working_directory)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    process = subprocess.run(
        [sys.executable, tmp_path / "examples.py"],
        cwd=working_directory,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert process.returncode == 0, process.stdout[-2000:] + process.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_page_links_resolve(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    for target in re.findall(r"\]\(([^)#:]+)[#)]", prose):
        assert (page.parent / target).exists(), target


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme
    ] == []
