"""Bagging, forest and boosting learners."""
