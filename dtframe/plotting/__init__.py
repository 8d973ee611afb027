"""Plots of models and predictions. Each plot function takes `ax=None` and returns an `Axes`.

A plot's data is computed apart from its drawing, so that a run can draw in another process.
Only `axes` imports matplotlib eagerly.
"""
