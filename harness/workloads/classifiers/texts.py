"""A batch of labelled texts, and initial weights."""

from typing import Any

import numpy as np

TEXTS, LENGTH, VOCABULARY, WIDTH, CLASSES = 128, 64, 30_000, 64, 2


def batch(shape: tuple[int, ...], rng: np.random.Generator, vocabulary: int) -> list[Any]:
    """Words by Zipf's law, padded with word 0; each text's length; and its class."""
    texts, longest = (*shape, LENGTH)[:2]
    if longest < 3 or vocabulary < 2:
        raise ValueError("it needs a length of 3 words or more, and a vocabulary of 2 or more")
    lengths = rng.integers(max(longest // 8, 3), longest + 1, texts)
    lengths[0] = longest
    shares = 1 / np.arange(1, vocabulary)
    words = 1 + rng.choice(len(shares), (texts, longest), p=shares / shares.sum())
    words[np.arange(longest) >= lengths[:, None]] = 0
    return [words, lengths, rng.integers(0, CLASSES, texts)]


def table(rng: np.random.Generator, vocabulary: int, width: int) -> Any:
    """The padding's row is not zero, so that a missing mask shows."""
    return rng.standard_normal((vocabulary, width))


def kernel(rng: np.random.Generator, *shape: int) -> Any:
    """Its last axis is the layer's output."""
    return rng.standard_normal(shape) / np.sqrt(np.prod(shape[:-1]))


def bias(rng: np.random.Generator, size: int) -> Any:
    return 0.1 * rng.standard_normal(size)


def head(rng: np.random.Generator, width: int) -> list[Any]:
    return [kernel(rng, width, CLASSES), bias(rng, CLASSES)]
