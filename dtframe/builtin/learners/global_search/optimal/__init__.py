"""Optimal trees by dynamic programming."""
