"""The validated config of one run."""

from dataclasses import dataclass

from dtframe.errors import UserError
from dtframe.evaluation.strategies import EvaluationStrategy, check_integer
from dtframe.experiment.config.keys import COMPONENT_KEYS, Settings
from dtframe.experiment.config.options import RunOptions
from dtframe.plugin.resolution import validate_component_configs

RESOLVE_KEYS = ("recipe", *COMPONENT_KEYS, "stopping", "max_features")


@dataclass(frozen=True)
class RunConfig:
    """A run's settings, after all the validation that is possible without reading its table."""

    data: Settings  # the arguments of `Source`
    component_configs: Settings  # the keyword arguments of `resolve`
    strategy: EvaluationStrategy
    seed: int
    options: RunOptions

    @classmethod
    def from_settings(cls, settings: Settings) -> RunConfig:
        if not isinstance(settings["stopping"], dict | None):
            raise UserError("stopping must have a key for each rule, as in stopping.max_depth=3.")
        component_configs = {key: settings[key] for key in RESOLVE_KEYS}
        validate_component_configs(**component_configs)
        check_integer("seed", settings["seed"], 0)
        has_test_file = "test" in settings["data"]
        return cls(
            data=settings["data"],
            component_configs=component_configs,
            strategy=EvaluationStrategy.from_config(settings["evaluation"], has_test_file),
            seed=settings["seed"],
            options=RunOptions.from_settings(settings),
        )
