"""Learners that optimize a whole model instead of one split at a time."""
