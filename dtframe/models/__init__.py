"""Fitted models, stored as NumPy arrays, and their predictions."""
