"""The `auto` learner: one tree distilled from a teacher model."""
