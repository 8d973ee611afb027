"""The dual information distance."""

import numpy as np

import dtframe


@dtframe.criterion(tasks="classification", symmetric=True, scale=lambda parent: 1)
def dual_information_distance(
    split: dtframe.Split, w1: float = -2.0, w2: float = 1.0
) -> np.ndarray:
    """Dual information distance in bits, -(w1 d(node, split) + w2 d(split, classes)).

    Ben-Gal, Dana, Shkolnik and Singer (2014). d(A, B) = H(A|B) + H(B|A) is Rokhlin's distance
    between partitions. The score of not splitting is subtracted, so that the result is a gain.

    Parameters
    ----------
    w1 : float, default=-2.0
        The weight of the distance to the unsplit node. A negative value rewards a large distance.
    w2 : float, default=1.0
        The weight of the distance to the classes. A positive value rewards a small distance.
    """
    split_entropy = -dtframe.xlogx(split.fractions).sum(axis=0)
    class_entropy = -dtframe.xlogx(split.parent.proportions).sum(axis=0)
    joint_entropy = -dtframe.xlogx(split.fractions[:, None] * split.proportions).sum(axis=(0, 1))
    distance_to_classes = 2 * joint_entropy - split_entropy - class_entropy
    # d(node, split) is the split entropy, and d(node, classes) is the class entropy.
    return -(w1 * split_entropy + w2 * (distance_to_classes - class_entropy)) / np.log(2)
