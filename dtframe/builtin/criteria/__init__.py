"""Criteria: they score candidate splits."""
