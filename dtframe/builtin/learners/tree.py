"""The default learner: a single tree."""

from collections.abc import Sequence
from typing import Any

import dtframe


@dtframe.learner
def tree(
    trainer: dtframe.Trainer, samples: Sequence[dtframe.Sample], first_splits: Any = None
) -> list[dtframe.Tree]:
    """One tree, grown greedily and then pruned.

    `first_splits` forces the splits at the top of the tree, as in ["sex", "age <= 10"].
    """
    if first_splits is not None:
        trainer = dtframe.ForcedSplitTrainer(trainer, first_splits)
    return trainer.fit(samples)
