"""Pairwise coupling: class probabilities from the probabilities of pairs of classes."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from mprank._core import Floats, Ints

_MAX_BATCH_ENTRIES = 4_000_000  # of the linear systems that are in memory at once


def couple(votes: ArrayLike, pairs: ArrayLike) -> Floats:
    """Class probabilities from pairwise votes, by the second method of Wu, Lin and Weng (2004).

    For each row, the p that sums to 1 and minimises ``sum((v * p_low - (1 - v) * p_high)**2)``.

    Parameters
    ----------
    votes : array-like of shape (n_rows, n_members)
        Each member's probability of its higher class, as ``member_probabilities`` gives.
    pairs : array-like of shape (n_members, 2)
        Each member's (lower, higher) class, counted from 0, as in ``LPCRanker.pairs_``.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)

    References
    ----------
    Wu, Lin and Weng (2004). Probability estimates for multi-class classification by pairwise
    coupling. Journal of Machine Learning Research 5, 975-1005.

    Examples
    --------
    >>> from mprank import couple
    >>> couple([[0.5, 2 / 3, 2 / 3]], [(0, 1), (0, 2), (1, 2)]).round(2)
    array([[0.25, 0.25, 0.5 ]])
    """
    votes = np.asarray(votes, dtype=float)
    pairs = np.asarray(pairs)
    if votes.ndim != 2 or pairs.shape != (votes.shape[1], 2):
        raise ValueError(
            f"votes needs a column for each of pairs; got shapes {votes.shape} and {pairs.shape}."
        )
    n_classes = int(pairs.max()) + 1
    n_batches = 1 + len(votes) * n_classes**2 // _MAX_BATCH_ENTRIES
    batches = np.array_split(votes, n_batches)
    probabilities = [_couple_batch(batch, pairs, n_classes) for batch in batches]
    return np.concatenate(probabilities).clip(0, 1)


def _couple_batch(votes: Floats, pairs: Ints, n_classes: int) -> Floats:
    low, high = pairs.T
    wins = np.zeros((len(votes), n_classes, n_classes))  # [row, i, j]: the vote for j against i
    wins[:, low, high] = votes
    wins[:, high, low] = 1 - votes

    # The last row and column impose the constraint that the probabilities sum to 1.
    system = np.ones((len(votes), n_classes + 1, n_classes + 1))
    system[:, -1, -1] = 0
    system[:, :-1, :-1] = -wins * wins.transpose(0, 2, 1)
    diagonal = np.arange(n_classes)
    system[:, diagonal, diagonal] = (wins**2).sum(axis=2)
    right_hand_side = np.append(np.zeros(n_classes), 1)
    return np.linalg.solve(system, right_hand_side)[:, :-1]
