"""Datasets: from the `data.*` settings to a `Dataset`, and the bundled and generated tables."""
