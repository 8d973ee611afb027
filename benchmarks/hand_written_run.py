"""The peer of `runs.py`: the script that people write for themselves with the same tools.

Hydra, MLflow and scikit-learn; ten folds on its breast cancer table; one diagram.
"""

from dataclasses import dataclass

import hydra
import matplotlib.pyplot as plt
import mlflow
from hydra.core.config_store import ConfigStore
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.tree import DecisionTreeClassifier, export_text, plot_tree

SCORES = ("accuracy", "balanced_accuracy", "f1", "roc_auc", "neg_log_loss")


@dataclass
class Config:
    criterion: str = "gini"
    max_depth: int | None = None


ConfigStore.instance().store("config", Config)


@hydra.main(config_name="config", version_base="1.3")
def main(config: Config) -> None:
    X, y = load_breast_cancer(return_X_y=True)
    params = {"criterion": config.criterion, "max_depth": config.max_depth}
    tree = DecisionTreeClassifier(**params, random_state=0)
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    mlflow.set_experiment("trees")
    with mlflow.start_run():
        mlflow.log_params(params)
        scores = cross_validate(tree, X, y, cv=folds, scoring=SCORES)
        tree.fit(X, y)
        mlflow.log_metrics({name: values.mean() for name, values in scores.items()})
        mlflow.log_metric("n_leaves", tree.get_n_leaves())
        mlflow.log_text(export_text(tree), "tree.txt")
        figure, axes = plt.subplots(figsize=(12, 8))
        plot_tree(tree, filled=True, ax=axes)
        mlflow.log_figure(figure, "tree.png")
        plt.close(figure)


if __name__ == "__main__":
    main()
