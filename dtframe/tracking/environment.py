"""The environment variables that MLflow reads when it is imported."""

import os

OFFLINE_VARIABLES = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # otherwise MLflow's server may fetch a catalog from GitHub
}
COMMAND_LINE_VARIABLES = {
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # MLflow logs a traceback for errors that it also raises
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # the default of 7 takes four minutes to fail
}


def configure_mlflow(*, for_command_line: bool = False) -> None:
    """Disable MLflow's telemetry and model catalog, in this process and in its future children.

    Call this before MLflow is first imported. Variables that the user has set are not changed.
    `for_command_line` also silences MLflow and limits its retries, which would be intrusive in a
    notebook.
    """
    variables = dict(OFFLINE_VARIABLES)
    if for_command_line:
        variables |= COMMAND_LINE_VARIABLES
    for name, value in variables.items():
        os.environ.setdefault(name, value)
