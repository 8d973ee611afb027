"""What every executor sends to its workers, and how a worker process installs it."""

from collections.abc import Mapping, Sequence

from dtframe.tracking.environment import configure_mlflow
lazy from dtframe.evaluation.prepared_dataset import PreparedDataset
lazy from dtframe.experiment.job import Job
lazy from dtframe.plugin.drop_ins import DropInPackage
lazy from dtframe.plugin.registry import get_registry

# Enough to keep a worker busy, and few enough that unlogged outcomes do not accumulate in memory.
QUEUED_JOBS_PER_WORKER = 8


def select_sorted_datasets(
    jobs: Sequence[Job], datasets: Mapping[str, PreparedDataset]
) -> dict[str, PreparedDataset]:
    """Return the datasets that `jobs` use, with their columns sorted once for all workers."""
    selected_datasets = {job.dataset_key: datasets[job.dataset_key] for job in jobs}
    for prepared_dataset in selected_datasets.values():
        prepared_dataset.sort_columns()
    return selected_datasets


def get_drop_in_packages() -> list[DropInPackage]:
    return list(get_registry().drop_ins.values())


def load_drop_in_packages(packages: list[DropInPackage]) -> None:
    """Replace this process's drop-in plugins with those of another process."""
    configure_mlflow()  # a plugin may import MLflow, and a Dask worker inherits no environment
    if _identify_packages(get_drop_in_packages()) != _identify_packages(packages):
        get_registry().reset()
        for package in packages:
            get_registry().load_package(package)


def _identify_packages(packages: list[DropInPackage]) -> list[tuple[str, tuple[str, ...]]]:
    return [(package.name, package.plugin_paths) for package in packages]
