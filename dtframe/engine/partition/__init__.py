"""The training rows, grouped by node."""
