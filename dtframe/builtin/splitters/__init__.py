"""Splitters: they find the best split of each segment, which is one node and one column."""
