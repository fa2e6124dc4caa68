"""Random inputs for the text classifiers: a batch of labelled texts, and initial weights."""

from typing import Any

import numpy as np

# The default sizes.
TEXTS = 128  # in a batch
LENGTH = 64  # words in the longest text
VOCABULARY = 30_000
WIDTH = 64  # of an embedding, and of each hidden layer

CLASSES = 2
MIN_LENGTH = 3  # words, so that every text fills a window of the model in conv.py


def batch(shape: tuple[int, ...], rng: np.random.Generator, vocabulary: int) -> list[Any]:
    """Return three integer arrays: each text's word ids, its length, and its class.

    `shape` is the number of texts and, optionally, their greatest length. Lengths run from an
    eighth of that, but at least `MIN_LENGTH`, up to all of it. Words are drawn by Zipf's law, and
    each text is padded to the greatest length with word 0.
    """
    text_count = shape[0]
    longest = shape[1] if len(shape) > 1 else LENGTH
    if longest < MIN_LENGTH or vocabulary < 2:
        raise ValueError("it needs a length of 3 words or more, and a vocabulary of 2 or more")
    shortest = max(longest // 8, MIN_LENGTH)
    lengths = rng.integers(shortest, longest + 1, text_count)
    lengths[0] = longest  # so that at least one text has no padding

    frequencies = 1 / np.arange(1, vocabulary)
    probabilities = frequencies / frequencies.sum()
    words = 1 + rng.choice(len(probabilities), (text_count, longest), p=probabilities)
    is_padding = np.arange(longest) >= lengths[:, None]
    words[is_padding] = 0

    labels = rng.integers(0, CLASSES, text_count)
    return [words, lengths, labels]


def table(rng: np.random.Generator, vocabulary: int, width: int) -> Any:
    """Return an embedding table. The padding's row is not zero, so that a missing mask shows."""
    return rng.standard_normal((vocabulary, width))


def kernel(rng: np.random.Generator, *shape: int) -> Any:
    """Return a layer's weights, divided by √(number of inputs). The last axis is its outputs."""
    input_count = np.prod(shape[:-1])
    return rng.standard_normal(shape) / np.sqrt(input_count)


def bias(rng: np.random.Generator, size: int) -> Any:
    return 0.1 * rng.standard_normal(size)


def head(rng: np.random.Generator, width: int) -> list[Any]:
    """Return the kernel and the bias of the last layer, which gives a logit for each class."""
    return [kernel(rng, width, CLASSES), bias(rng, CLASSES)]
