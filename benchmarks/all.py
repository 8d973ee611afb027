"""Run every benchmark, one at a time, and write the table in docs/speed.md.

    python benchmarks/all.py [GROUP ...]

With names, only those groups run, and the table keeps its other rows. The rows of a peer that is
not installed are skipped.
"""

import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from peers import PEERS, get_version

BENCHMARK_DIRECTORY = Path(__file__).parent
PAGE_PATH = BENCHMARK_DIRECTORY.parent / "docs" / "speed.md"
GROUP_TITLES = {
    "real_tables": "Real tables",
    "growth": "One tree",
    "criteria": "Every criterion, 200,000 × 20",
    "classics": "Recipes, 50,000 × 20",
    "ensembles": "Ensembles",
    "searches": "Searches",
    "reading": "Reading a CSV, 1,000,000 × 20",
    "artifacts": "A run's default artifacts",
    "runs": "Whole commands",
}
PACKAGES = ("numpy", "numba", "pandas", "mlflow", "scikit-learn")
TABLE_MARKER = "<!-- Written by benchmarks/all.py -->\n"
TABLE_HEADER = (
    "| workload | peer | dtframe | peer's value | ratio | target |\n|---|---|--:|--:|--:|--:|\n"
)
GROUP_PATTERN = re.compile(r"^\| \*\*(.*)\*\* \|.*\n((?:\| [^*].*\n)*)", re.MULTILINE)
SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def describe_environment() -> str:
    cpu_path = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpu_path.read_text() if cpu_path.exists() else "")
    processor = match[1] if match else platform.machine()
    versions = [f"Python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in PACKAGES]
    versions += [f"{peer} {get_version(peer)}" for peer in PEERS if get_version(peer)]
    return f"{processor}, {os.cpu_count()} cores; {', '.join(versions)}."


def update_page(group: str, rows: str) -> None:
    """Replace one group's rows in the results table."""
    introduction, _, table = PAGE_PATH.read_text("utf-8").partition(TABLE_MARKER)
    rows_by_title = dict(GROUP_PATTERN.findall(table))
    rows_by_title[GROUP_TITLES[group]] = rows
    body = "".join(
        f"| **{title}** | | | | | |\n{rows_by_title[title]}"
        for title in GROUP_TITLES.values()
        if rows_by_title.get(title)
    )
    page = f"{introduction}{TABLE_MARKER}\n{describe_environment()}\n\n{TABLE_HEADER}{body}"
    PAGE_PATH.write_text(page, "utf-8")


def main() -> None:
    for group in sys.argv[1:] or GROUP_TITLES:
        command = [sys.executable, BENCHMARK_DIRECTORY / f"{group}.py"]
        rows = subprocess.check_output(
            command, text=True, env=os.environ | SINGLE_THREAD_ENVIRONMENT
        )
        print(rows, end="", flush=True)
        update_page(group, rows)


if __name__ == "__main__":
    main()
