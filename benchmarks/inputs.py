"""Seeded inputs for the benchmarks."""

import numpy as np
from scipy import sparse

from mprank.datasets import equal_frequency


def scored_rows(n_rows, n_classes=5):
    """Labels and noisy scores. With ``n_classes=None`` every label is distinct."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=n_rows) if n_classes is None else rng.integers(0, n_classes, n_rows)
    return y, y + rng.normal(size=n_rows)


def feature_rows(n_rows, n_features=20, n_classes=5):
    """Normal features, and classes cut from a noisy linear function of them."""
    rng = np.random.default_rng(0)
    direction = rng.normal(size=n_features)
    X = rng.normal(size=(n_rows, n_features))
    signal = X @ direction / np.linalg.norm(direction) + rng.normal(scale=0.7, size=n_rows)
    return X, equal_frequency(signal, n_classes)


def text_rows(n_rows, n_words, length=50):
    """Word counts with Zipf's frequencies, and classes cut from a noisy sum of word effects."""
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(1, n_words + 1)
    words = rng.choice(n_words, n_rows * length, p=frequency / frequency.sum())
    rows = np.repeat(np.arange(n_rows), length)
    X = sparse.csr_matrix((np.ones(len(words)), (rows, words)), shape=(n_rows, n_words))
    signal = X @ rng.normal(size=n_words)
    return X, equal_frequency(signal + rng.normal(scale=signal.std() / 2, size=n_rows))
