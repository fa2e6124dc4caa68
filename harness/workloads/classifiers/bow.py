"""Logistic regression on a sparse bag of words.

This is a workload file for `train`. `inputs` makes a batch of texts, padded with word 0, and the
initial weights. Each `in_...` function gets those as its framework's tensors, and returns a
training step and a function that reads the weights: see `steps`. `note` adds a remark to the
report.
"""

from typing import Any

import numpy as np

from harness.workloads.classifiers import steps, texts
from harness.workloads.classifiers.steps import Call, Tensor, Training

SHAPES = [(texts.TEXTS, texts.LENGTH)]  # the default shape
KEYS = {"vocabulary": texts.VOCABULARY}  # the parameters' defaults


def inputs(shape: tuple[int, ...], rng: np.random.Generator, vocabulary: int) -> Any:
    # Each word's weight for each class, drawn with a standard deviation of 0.1.
    table = 0.1 * texts.table(rng, vocabulary, texts.CLASSES)
    bias = texts.bias(rng, texts.CLASSES)
    words, lengths, labels = texts.batch(shape, rng, vocabulary)
    return words, lengths, labels, table, bias


def in_torch(*arrays: Tensor, compile: Call) -> Training:
    from torch import nn

    words, lengths, labels, table, bias = arrays
    bag = steps.torch_layer(nn.EmbeddingBag(*table.shape, mode="sum", sparse=True), weight=table)
    bias = nn.Parameter(bias.clone())

    def model(words: Tensor, starts: Tensor) -> Tensor:
        return bag(words, starts) + bias

    # EmbeddingBag takes all the texts joined, with no padding, and the index at which each starts.
    batch = words[words > 0], lengths.cumsum(0) - lengths
    weights = {"table": bag.weight, "bias": bias}
    step = steps.torch_step(model, list(weights.values()), batch, labels, compile)
    return step, lambda: weights


def in_keras(*arrays: Tensor, compile: Call) -> Training:
    import tensorflow as tf

    words, _, labels, table, bias = arrays
    # A sparse matrix of how often each text has each word. It is counted on the CPU.
    with tf.device("/CPU:0"):
        counts = tf.sparse.bincount(
            tf.ragged.boolean_mask(words, words > 0), minlength=len(table), axis=-1
        )
    # Outside that block, `tf.identity` and `tf.cast` put their results on the default device.
    counts = tf.SparseTensor(
        tf.identity(counts.indices), tf.cast(counts.values, table.dtype), (len(words), len(table))
    )
    dense = tf.keras.layers.Dense(texts.CLASSES, dtype=table.dtype.name)
    steps.keras_layer(dense, [counts.shape], table, bias)  # builds it and loads the weights
    weights = {"table": dense.kernel.value, "bias": dense.bias.value}
    step = steps.keras_step(dense, dense.weights, [counts], labels, compile)
    return step, lambda: weights


def in_paddle(*arrays: Tensor, compile: Call, note: Call) -> Training:
    import paddle

    words, _, labels, table, bias = arrays
    note("it looks the words up and adds them, as Paddle's sparse product does not run on a CPU")
    if steps.compiles(compile):
        note(
            "Paddle's compiled embedding has a dense gradient, so each step updates the whole table"
        )
    paddle.set_default_dtype(table.dtype)
    # `paddle_layer` copies values into a layer's parameters. An Embedding has no bias, so one is
    # added to it, and then filled.
    lookup = steps.paddle_layer(paddle.nn.Embedding(*table.shape, sparse=True), weight=table)
    lookup.bias = lookup.create_parameter(bias.shape, is_bias=True)
    steps.paddle_layer(lookup, bias=bias)

    def model(words: Tensor, mask: Tensor) -> Tensor:
        return (lookup(words) * mask).sum(1) + lookup.bias

    weights = {"table": lookup.weight, "bias": lookup.bias}
    mask = (words > 0).astype(table.dtype)[..., None]
    step = steps.paddle_step(model, list(weights.values()), (words, mask), labels, compile)
    return step, lambda: weights


def in_jax(*arrays: Tensor, compile: Call, note: Call) -> Training:
    words, _, labels, table, bias = arrays
    note("jax.numpy has no sparse arrays, so it looks the words up, and its gradient is dense")

    def model(words: Tensor, table: Tensor, bias: Tensor) -> Tensor:
        return (table[words] * (words > 0)[..., None]).sum(1) + bias

    return steps.jax_training(model, {"table": table, "bias": bias}, [words], labels, compile)


def trains_on(shape: tuple[int, ...]) -> tuple[int, str]:
    """Return what one step trains on. Defining this makes the harness report texts a second."""
    return shape[0], "texts"


SETUPS = {"torch": in_torch, "tensorflow": in_keras, "paddle": in_paddle, "jax": in_jax}
