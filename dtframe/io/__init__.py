"""Conversion of files to typed columns."""
