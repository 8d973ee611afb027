"""The types that plugins receive and return."""
