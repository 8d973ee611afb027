"""Logging to MLflow and reading runs from it."""
