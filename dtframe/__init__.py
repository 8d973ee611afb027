"""dtframe: an experimentation framework for decision trees.

Each public name is imported on first use, so `import dtframe` loads no dependency.
"""

from dtframe.version import __version__ as __version__
lazy from dtframe.comparison.in_memory import compare, compare_scores
lazy from dtframe.comparison.result import Comparison
lazy from dtframe.compilation.kernels import kernel, subkernel
lazy from dtframe.data.dataset import load_table
lazy from dtframe.engine.search.row_statistics import quantize_statistics
lazy from dtframe.errors import NotApplicable, PluginError, UserError
lazy from dtframe.estimators.learners import classifier, load, regressor
lazy from dtframe.estimators.split_ranking import rank_splits
lazy from dtframe.estimators.trees import TreeClassifier, TreeRegressor
lazy from dtframe.export.reports.tree_difference import TreeDifference
lazy from dtframe.interfaces.formulas import divide, log, xlogx
lazy from dtframe.interfaces.group_statistics import Parent
lazy from dtframe.interfaces.missing_values import MissingValues
lazy from dtframe.interfaces.root_samples import RootSamples
lazy from dtframe.interfaces.rows import Rows
lazy from dtframe.interfaces.selectors import BestSplits, CandidateColumns
lazy from dtframe.interfaces.split import BestSplit, LeastChild, Split
lazy from dtframe.interfaces.split_results import SplitResults
lazy from dtframe.interfaces.splitters import BestThresholds, Categories, CategoryGrouping, Segments
lazy from dtframe.models.ensemble import Aggregation, Ensemble, Member
lazy from dtframe.models.graph import Graph, RuleList
lazy from dtframe.models.model import TIE_TOLERANCE, Model, predict_from_scores
lazy from dtframe.models.model_tree import ModelTree
lazy from dtframe.models.rotation import Rotation
lazy from dtframe.models.splines import Factor, Splines, Term
lazy from dtframe.models.tree.conditions import (
    ALL_CHILDREN,
    CATEGORY_SPLIT,
    INTERVAL_SPLIT,
    OBLIQUE_SPLIT,
    SOFT_SPLIT,
    THRESHOLD_SPLIT,
    SplitConditions,
)
lazy from dtframe.models.tree.nodes import Nodes
lazy from dtframe.models.tree.routing import RoutedRows, flatten_values
lazy from dtframe.models.tree.traversal import TreeRouter
lazy from dtframe.models.tree.tree import Tree
lazy from dtframe.plotting.axes import PlotAxes
lazy from dtframe.plugin.component import Component
lazy from dtframe.plugin.components import Components
lazy from dtframe.plugin.decorators import (
    criterion,
    impurity,
    leaf_fitter,
    learner,
    missing_policy,
    pruner,
    selector,
    splitter,
    stopping_rule,
)
lazy from dtframe.plugin.parameters import Count, NonNegative, Positive, Probability, Share, Whole
lazy from dtframe.plugin.registry import load_plugins
lazy from dtframe.plugin.resolution import resolve
lazy from dtframe.progress import report_progress
lazy from dtframe.tabular.folds import make_cv_folds, make_holdout_split, sort_canonically
lazy from dtframe.tabular.schema import Column, Schema, Target
lazy from dtframe.tabular.table import Sample, Table
lazy from dtframe.testing.checks import check_plugin
lazy from dtframe.training.budget import Budget, Interrupted
lazy from dtframe.training.forced_splits import ForcedSplitTrainer
lazy from dtframe.training.split_constraints import SplitConstraints
lazy from dtframe.training.split_enumeration import CandidateList
lazy from dtframe.training.surgery import Surgery
lazy from dtframe.training.trainer import Trainer

__all__ = [
    "ALL_CHILDREN",
    "CATEGORY_SPLIT",
    "INTERVAL_SPLIT",
    "OBLIQUE_SPLIT",
    "SOFT_SPLIT",
    "THRESHOLD_SPLIT",
    "TIE_TOLERANCE",
    "Aggregation",
    "BestSplit",
    "BestSplits",
    "BestThresholds",
    "Budget",
    "CandidateColumns",
    "CandidateList",
    "Categories",
    "CategoryGrouping",
    "Column",
    "Comparison",
    "Component",
    "Components",
    "Count",
    "Ensemble",
    "Factor",
    "ForcedSplitTrainer",
    "Graph",
    "Interrupted",
    "LeastChild",
    "Member",
    "MissingValues",
    "Model",
    "ModelTree",
    "Nodes",
    "NonNegative",
    "NotApplicable",
    "Parent",
    "PlotAxes",
    "PluginError",
    "Positive",
    "Probability",
    "RootSamples",
    "Rotation",
    "RoutedRows",
    "Rows",
    "RuleList",
    "Sample",
    "Schema",
    "Segments",
    "Share",
    "Splines",
    "Split",
    "SplitConditions",
    "SplitConstraints",
    "SplitResults",
    "Surgery",
    "Table",
    "Target",
    "Term",
    "Trainer",
    "Tree",
    "TreeClassifier",
    "TreeDifference",
    "TreeRegressor",
    "TreeRouter",
    "UserError",
    "Whole",
    "check_plugin",
    "classifier",
    "compare",
    "compare_scores",
    "criterion",
    "divide",
    "flatten_values",
    "impurity",
    "kernel",
    "leaf_fitter",
    "learner",
    "load",
    "load_plugins",
    "load_table",
    "log",
    "make_cv_folds",
    "make_holdout_split",
    "missing_policy",
    "predict_from_scores",
    "pruner",
    "quantize_statistics",
    "rank_splits",
    "regressor",
    "report_progress",
    "resolve",
    "selector",
    "sort_canonically",
    "splitter",
    "stopping_rule",
    "subkernel",
    "xlogx",
]
