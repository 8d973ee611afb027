"""From command-line overrides to one validated config per run.

Hydra composes conf/ and the study once. Each run's overrides are then assigned to a copy, which
takes a hundredth of the time of composing, and lets a new component discard the parameters of the
one that it replaces.
"""
