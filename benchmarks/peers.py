"""The programs that dtframe is compared with: which are installed, and timing the isolated ones.

An isolated peer has no wheel for dtframe's Python. It runs in the interpreter that
DTFRAME_PEER_PYTHON names, on a copy of the same arrays.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

ISOLATED_PEERS = ("ydf", "pystreed")
R_PEERS = ("rpart", "partykit", "earth")
PEERS = (*ISOLATED_PEERS, "lightgbm", "xgboost", *R_PEERS, "Weka")
PYTHON_VARIABLE = "DTFRAME_PEER_PYTHON"
WEKA_JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
PRINT_VERSION = """
import importlib.metadata as metadata, sys
print(metadata.version(metadata.packages_distributions()[sys.argv[1]][0]))
"""


@cache
def get_version(peer: str) -> str | None:
    """None if the peer is not installed."""
    if peer == "Weka":
        command = ["java", "-cp", WEKA_JAR, "weka.core.Version"]
    elif peer in R_PEERS:
        command = ["Rscript", "-e", f"cat(format(packageVersion('{peer}')))"]
    else:
        python = _get_peer_python() if peer in ISOLATED_PEERS else sys.executable
        command = [python, "-c", PRINT_VERSION, peer]
    if not shutil.which(command[0]):
        return None
    process = subprocess.run(command, capture_output=True, text=True)
    return None if process.returncode else process.stdout.split()[0]


@cache
def check_installed(peer: str) -> bool:
    """Whether the peer's rows can be measured. If not, it says so once on standard error."""
    if get_version(peer) is None:
        location = f" in the interpreter of {PYTHON_VARIABLE}" if peer in ISOLATED_PEERS else ""
        message = f"Skipping the rows of {peer}: it is not installed{location}. See docs/speed.md."
        print(message, file=sys.stderr)
    return get_version(peer) is not None


def measure_isolated(peer: str, X: np.ndarray, y: np.ndarray, **options: Any) -> dict[str, float]:
    """What the peer's function in `peer_runner.py` returns. Start-up and loading are not timed."""
    runner = Path(__file__).with_name("peer_runner.py")
    with tempfile.TemporaryDirectory() as directory:
        np.savez(Path(directory, "table.npz"), X=X, y=y)
        Path(directory, "request.json").write_text(json.dumps({"peer": peer, **options}))
        # A peer's own output must not get among the rows on standard output.
        subprocess.run([_get_peer_python(), runner, directory], stdout=sys.stderr, check=True)
        return json.loads(Path(directory, "result.json").read_text())


def _get_peer_python() -> str:
    python = os.path.expanduser(os.environ.get(PYTHON_VARIABLE) or sys.executable)
    if not shutil.which(python):
        sys.exit(f"{PYTHON_VARIABLE}={python} is not an executable. Name a Python interpreter.")
    return python
