"""`dtframe plugins` and `dtframe check`."""

import pytest

FAULTY_SOURCE = """
import numpy as np
import dtframe

@dtframe.impurity
def unguarded(p):
    return -(p * np.log2(p)).sum(axis=0)

@dtframe.criterion
def inverted(split, power: float = 1.0):
    return (split.fractions * split.variances.sum(axis=1) ** power).sum(axis=0)
"""


@pytest.fixture(scope="module")
def faulty_project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("faulty_project")
    (directory / "plugins").mkdir()
    (directory / "plugins" / "faulty.py").write_text(FAULTY_SOURCE)
    (directory / "plugins" / "broken.py").write_text("import dtframe\nimport nonexistent\n")
    return directory


def test_plugins_command_lists_all_without_slow_imports(run_program, faulty_project):
    process = run_program("plugins", cwd=faulty_project, env={"PYTHONPROFILEIMPORTTIME": "1"})
    listing = process.stdout
    assert "criterion     tsallis(q=2.0)  [classification; built in]" in listing
    assert "Tsallis entropy" in listing
    assert "inverted(power=1.0)  [classification and regression; plugins/faulty.py]" in listing
    assert "broken.py, line 2: import nonexistent" in process.stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "numpy" in imported_modules
    assert not imported_modules & {"pandas", "sklearn", "mlflow", "scipy.stats"}


def test_check_command_without_arguments_reports_every_fault(run_program, faulty_project):
    process = run_program("check", cwd=faulty_project, check=False)
    assert process.returncode == 1
    assert "1 passed, 2 failed" in process.stdout
    for text in "line 7: return -(p * np.log2(p))", "xlogx", "minus sign", "import nonexistent":
        assert text in process.stdout


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected_text"),
    [
        (["inverted", "power=2"], 0, "inverted power=2.0"),
        (["inverted", "power=abc"], 1, "cannot take power='abc'"),
        (["plugins/faulty.py"], 1, "1 passed, 1 failed"),
        (["broken"], 1, "line 2: import nonexistent"),
        (["ginni"], 1, "Did you mean 'gini'?"),
    ],
)
def test_check_command_accepts_name_or_file(
    run_program, faulty_project, arguments, exit_code, expected_text
):
    process = run_program("check", *arguments, cwd=faulty_project, check=False)
    assert process.returncode == exit_code
    assert expected_text in process.stdout + process.stderr
    assert "Traceback" not in process.stderr
