"""Selectors: they choose the column on which each node is split."""
