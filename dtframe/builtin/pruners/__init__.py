"""Pruners: they choose the subtrees that become leaves."""
