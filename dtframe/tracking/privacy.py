"""What is withheld from a store that other people may read: per-row data and credentials."""

from collections.abc import Mapping
from dataclasses import replace

from dtframe.tracking import tags
from dtframe.tracking.credentials import remove_credentials
from dtframe.tracking.results import RunRecord

ROW_DATA_ARTIFACTS = ("residuals.csv", "plots/predictions.svg")
USER_TEXT_PREFIXES = ("config.yaml", "plugins/")  # artifacts that may contain URIs


def withhold_private_data(record: RunRecord) -> RunRecord:
    """Drop the per-row artifacts, list them in a tag, and remove credentials from the others."""
    files = {}
    for path, content in record.files.items():
        if path.startswith(USER_TEXT_PREFIXES):
            files[path] = _remove_file_credentials(content)
        elif path not in ROW_DATA_ARTIFACTS:
            files[path] = content
    extra_tags = dict(record.extra_tags)
    omitted_paths = [path for path in ROW_DATA_ARTIFACTS if path in record.files]
    if omitted_paths:
        extra_tags[tags.OMITTED_ARTIFACTS] = ",".join(omitted_paths)
    return replace(record, files=files, extra_tags=extra_tags)


def get_omitted_artifacts(run_tags: Mapping[str, str]) -> list[str]:
    """Return the paths that `withhold_private_data` dropped from the run that has `run_tags`."""
    tag_value = run_tags.get(tags.OMITTED_ARTIFACTS)
    return tag_value.split(",") if tag_value else []


def _remove_file_credentials(content: str | bytes) -> str | bytes:
    if isinstance(content, str):
        return remove_credentials(content)
    # A source file may declare any encoding; surrogateescape preserves its bytes.
    text = remove_credentials(content.decode(errors="surrogateescape"))
    return text.encode(errors="surrogateescape")
