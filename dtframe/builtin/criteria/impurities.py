"""Impurities: functions of the class proportions `p`, whose first axis is the class."""

import numpy as np

import dtframe

CANCELLATION_RADIUS = 0.05  # for an order this close to 1, sum p^order - 1 loses digits
MAX_UNSCALED_ORDER = 50  # above this, p^order may underflow to zero for every class


@dtframe.impurity(class_edges=True, symmetric=True)
def gini(p: np.ndarray) -> np.ndarray:
    """Gini impurity, 1 - sum p^2 (Breiman, Friedman, Olshen and Stone 1984)."""
    return 1 - (p * p).sum(axis=0)


@dtframe.impurity(class_edges=True, symmetric=True)
def entropy(p: np.ndarray) -> np.ndarray:
    """Entropy in bits, -sum p log2 p, whose decrease is the information gain (Quinlan 1986)."""
    return -dtframe.xlogx(p).sum(axis=0) / np.log(2)


@dtframe.impurity(class_edges=True, symmetric=True)
def tsallis(p: np.ndarray, q: dtframe.Positive = 2.0) -> np.ndarray:
    """Tsallis entropy, (1 - sum p^q) / (q - 1) (Tsallis 1988; Maszczyk and Duch 2008).

    Parameters
    ----------
    q : float, default=2.0
        The order. 2 gives the Gini impurity, and 1 gives the entropy in nats.
    """
    if q == 1:
        return -dtframe.xlogx(p).sum(axis=0)
    if abs(q - 1) <= CANCELLATION_RADIUS:
        return -_compute_power_sum_minus_one(p, q) / (q - 1)
    return (1 - (p**q).sum(axis=0)) / (q - 1)


@dtframe.impurity(symmetric=True)
def renyi(p: np.ndarray, alpha: dtframe.Positive = 2.0) -> np.ndarray:
    """Renyi entropy in bits, log2(sum p^alpha) / (1 - alpha) (Renyi 1961; Maszczyk and Duch 2008).

    Parameters
    ----------
    alpha : float, default=2.0
        The order. 1 gives the entropy. Above 1 the function is not always concave, so a gain can
        be negative.
    """
    if alpha == 1:
        return entropy(p)
    if abs(alpha - 1) <= CANCELLATION_RADIUS:
        log_power_sum = np.log1p(_compute_power_sum_minus_one(p, alpha)) / np.log(2)
    elif alpha > MAX_UNSCALED_ORDER:
        max_p = p.max(axis=0)
        log_power_sum = alpha * np.log2(max_p) + np.log2(((p / max_p) ** alpha).sum(axis=0))
    else:
        log_power_sum = np.log2((p**alpha).sum(axis=0))
    return log_power_sum / (1 - alpha)


@dtframe.impurity(class_edges=True, symmetric=True, prefers={"stopping": {"min_gain": 1e-9}})
def misclassification(p: np.ndarray) -> np.ndarray:
    """The error rate, 1 - max p (Breiman, Friedman, Olshen and Stone 1984).

    Often no split lowers it. By default the tree stops there, because it would otherwise split off
    one row per level.
    """
    return 1 - p.max(axis=0)


def _compute_power_sum_minus_one(p: np.ndarray, order: float) -> np.ndarray:
    """Return sum p^order - 1, without cancellation for an order close to 1."""
    return (p * np.expm1((order - 1) * dtframe.log(p))).sum(axis=0)
