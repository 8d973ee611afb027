"""Stopping rules: they reject splits."""
