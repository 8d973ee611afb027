"""Leaf fitters: they compute what each node predicts."""
