"""Enumeration and scoring of candidate splits."""
