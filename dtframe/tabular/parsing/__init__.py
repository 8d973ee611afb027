"""Parsing in-memory text as numbers, dates and categories."""
