"""Evaluation strategies, metrics and results. Nothing here depends on Hydra or MLflow."""
