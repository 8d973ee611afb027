"""Greedy tree growth. Start at `grower.Grower.grow_level`, which holds one level of it."""
