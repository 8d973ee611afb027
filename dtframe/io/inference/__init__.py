"""Heuristics that find a file's header, its data rows and the kinds of its columns."""
