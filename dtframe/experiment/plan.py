"""Planning a command: validating its runs and reading each table once, before any fitting."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pprint import pformat

from dtframe.data.source import Source
from dtframe.dependencies import DependencyScanner
from dtframe.errors import UserError
from dtframe.experiment.config.expansion import RunOverrides
from dtframe.experiment.config.keys import Settings
from dtframe.experiment.config.options import SweepOptions
from dtframe.experiment.config.run_config import RunConfig
from dtframe.experiment.job import ComponentSelection, Job, JobFailure
from dtframe.experiment.labels import RunLabel, make_labels
from dtframe.experiment.provenance import Provenance
from dtframe.plugin.components import Components
from dtframe.progress import report_progress

# Lazy, so that a mistyped name is reported without waiting for pandas to be imported.
lazy from dtframe.evaluation.prepared_dataset import PreparedDataset

FINGERPRINT_LENGTH = 24


class Plan:
    """The jobs of one command, and the datasets that they share."""

    def __init__(self, is_sweep: bool) -> None:
        self.is_sweep = is_sweep
        self.options = SweepOptions()
        self.jobs: list[Job] = []
        self.failures: list[JobFailure] = []  # the runs that cannot start
        self.datasets: dict[str, PreparedDataset] = {}  # by `Job.dataset_key`
        self._read_errors: dict[str, UserError] = {}  # by `Job.dataset_key`
        self._scanner = DependencyScanner()

    def add_run(self, overrides: RunOverrides, label: RunLabel) -> None:
        """Add a job. An invalid run raises its error or, in a sweep, becomes a failure."""
        try:
            settings = overrides.to_settings()
            job = self._make_job(RunConfig.from_settings(settings), label)
        except UserError as error:
            if not self.is_sweep:
                raise
            self.failures.append(JobFailure.from_error(str(label), error))
            return
        options = SweepOptions.from_settings(settings)
        if self.jobs:
            self.options.check_equal(options)
        self.options = options
        self.jobs.append(job)

    def _make_job(self, config: RunConfig, label: RunLabel) -> Job:
        dataset_key = repr(sorted(config.data.items()))
        dataset = self._load_dataset(dataset_key, config.data).dataset
        selection = ComponentSelection(dataset.table.schema.target.task, config.component_configs)
        resolved_config = {
            "data": {"name": dataset.name} | config.data,
            **_get_resolved_settings(selection),
            "evaluation": config.strategy.to_config(),
            "seed": config.seed,
        }
        provenance = Provenance.from_components(selection.components, self._scanner)
        variant = label.variant or _get_default_variant(selection.components)
        return Job(
            name=str(replace(label, variant=variant, table=dataset.name)),
            variant=variant,
            dataset_key=dataset_key,
            selection=selection,
            strategy=config.strategy,
            seed=config.seed,
            config=resolved_config,
            provenance=provenance,
            fingerprint=_compute_fingerprint(resolved_config, dataset.digest, provenance),
            options=config.options,
        )

    def _load_dataset(self, dataset_key: str, data_settings: Settings) -> PreparedDataset:
        """Read a table at most once, even if reading it fails."""
        if dataset_key in self._read_errors:
            raise self._read_errors[dataset_key]
        if dataset_key not in self.datasets:
            report_progress("Reading the table", 0, 0)
            try:
                self.datasets[dataset_key] = PreparedDataset.load(Source(**data_settings))
            except UserError as error:
                self._read_errors[dataset_key] = error
                raise
        return self.datasets[dataset_key]


def make_plan(runs: Sequence[RunOverrides]) -> Plan:
    plan = Plan(is_sweep=len(runs) > 1)
    labels = make_labels([overrides.values for overrides in runs])
    for overrides, label in zip(runs, labels, strict=True):
        plan.add_run(overrides, label)
    return plan


def _get_resolved_settings(selection: ComponentSelection) -> Settings:
    """Describe the components by plain settings that resolve to the same components."""
    components = selection.components
    settings = json.loads(json.dumps(components.to_dict(), default=str))
    # A disabled rule must stay disabled, or the recipe's or learner's default would apply.
    for rule_name, rule_config in (selection.configs["stopping"] or {}).items():
        if rule_config is False:
            settings["stopping"][rule_name] = False
    ignored_keys = components.learner.options.ignores
    return {key: value for key, value in settings.items() if key not in ignored_keys}


def _get_default_variant(components: Components) -> str:
    if components.recipe:
        return components.recipe
    if components.learner.name == "tree":
        return components.criterion.name
    return components.learner.name


def _compute_fingerprint(config: Settings, data_digest: str, provenance: Provenance) -> str:
    text = pformat((config, data_digest, provenance.digest))  # unlike repr, it sorts the keys
    return hashlib.sha256(text.encode()).hexdigest()[:FINGERPRINT_LENGTH]
