"""Translation of scikit-learn's tree parameters to component configs."""

from collections.abc import Mapping
from typing import Annotated, Any

from annotated_types import Ge, Interval

from dtframe.errors import UserError
from dtframe.plugin.parameters import Count, NonNegative, Parameter, Share
from dtframe.plugin.registry import get_registry
from dtframe.tabular.table import Table

# scikit-learn's friedman_mse orders splits as its squared_error does.
SKLEARN_CRITERIA = {"log_loss": "entropy", "squared_error": "variance", "friedman_mse": "variance"}
AtLeastTwo = Annotated[int, Ge(2)]
SKLEARN_PARAMETERS = {  # each default has no effect on the tree
    parameter.name: parameter
    for parameter in (
        Parameter("max_depth", Count, None),
        Parameter("min_samples_split", AtLeastTwo | Annotated[float, Interval(gt=0, le=1)], 2),
        Parameter("min_samples_leaf", Count | Share, 1),
        Parameter("min_weight_fraction_leaf", Annotated[float, Interval(ge=0, le=0.5)], 0.0),
        Parameter("max_leaf_nodes", AtLeastTwo, None),
        Parameter("min_impurity_decrease", NonNegative, 0.0),
        Parameter("ccp_alpha", NonNegative, 0.0),
    )
}
# The stopping rule that each parameter stands for, given an integer and given a fraction.
ABSOLUTE_RULES = {
    "max_depth": "max_depth",
    "max_leaf_nodes": "max_leaves",
    "min_samples_split": "min_samples_split",
    "min_samples_leaf": "min_samples_leaf",
    "min_weight_fraction_leaf": "min_weight_leaf",
    "min_impurity_decrease": "min_weighted_gain",
}
RELATIVE_RULES = {
    "min_samples_split": "min_samples_fraction_split",
    "min_samples_leaf": "min_samples_fraction_leaf",
    "min_weight_fraction_leaf": "min_weight_fraction_leaf",
    "min_impurity_decrease": "min_impurity_decrease",
}


def translate_parameters(
    parameters: Mapping[str, Any], table: Table, caller_name: str
) -> dict[str, Any]:
    """Return `parameters` with scikit-learn's replaced by the components that they stand for.

    `caller_name` is the estimator or function that error messages name.
    """
    configs = {name: value for name, value in parameters.items() if name not in SKLEARN_PARAMETERS}
    if "criterion" in configs:
        configs["criterion"] = translate_criterion(configs["criterion"])
    registry = get_registry()
    rules = {}
    for name, parameter in SKLEARN_PARAMETERS.items():
        if name not in parameters:
            continue
        value = parameters[name]
        if value is not None:
            value = parameter.validate(value, caller_name)
        if name != "ccp_alpha":
            for rule_name, setting in _get_rule_settings(name, value).items():
                rules[registry.get_builtin_spec("stopping_rule", rule_name).function] = setting
        elif value:
            if configs.get("pruner") is not None:
                raise UserError(f"{caller_name} takes ccp_alpha or a pruner, not both.")
            pruner = registry.get_builtin_spec("pruner", "cost_complexity").function
            # scikit-learn averages the impurity over outputs, and the pruner sums it.
            alpha = value * len(table.schema.target.names)
            configs["pruner"] = {"name": pruner, "alpha": alpha, "risk": "impurity"}
    if rules:
        stopping = configs.get("stopping")
        configs["stopping"] = [rules, *(stopping if isinstance(stopping, list) else [stopping])]
    return configs


def translate_criterion(criterion: Any) -> Any:
    return SKLEARN_CRITERIA.get(criterion, criterion) if isinstance(criterion, str) else criterion


def is_default(name: str, value: Any) -> bool:
    """Types are compared too, because `min_samples_leaf=1.0` is a fraction."""
    default = SKLEARN_PARAMETERS[name].default
    return type(value) is type(default) and value == default


def _get_rule_settings(name: str, value: Any) -> dict[str, Any]:
    """Return {rule name: setting} for one parameter. False removes a limit that a recipe sets."""
    settings: dict[str, Any] = {ABSOLUTE_RULES[name]: False}
    if name in RELATIVE_RULES:
        settings[RELATIVE_RULES[name]] = False
    if value is not None and not is_default(name, value):
        rule_names = RELATIVE_RULES if isinstance(value, float) else ABSOLUTE_RULES
        settings[rule_names[name]] = value
    return settings
