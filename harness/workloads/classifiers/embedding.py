"""An embedding with sparse gradients, and the mean over each text's words.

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
KEYS = {"vocabulary": texts.VOCABULARY, "width": texts.WIDTH}  # the parameters' defaults
# The weights, in the order in which `inputs` returns them.
NAMES = "table", "head", "bias"


def inputs(shape: tuple[int, ...], rng: np.random.Generator, vocabulary: int, width: int) -> Any:
    table = texts.table(rng, vocabulary, width)
    head, bias = texts.head(rng, width)
    words, lengths, labels = texts.batch(shape, rng, vocabulary)
    return words, lengths, labels, table, head, bias


def in_torch(*arrays: Tensor, compile: Call) -> Training:
    from torch import nn

    words, lengths, labels, table, head, bias = arrays
    bag = steps.torch_layer(nn.EmbeddingBag(*table.shape, mode="mean", sparse=True), weight=table)
    linear = steps.torch_layer(nn.Linear(*head.shape), weight=head.T, bias=bias)

    def model(words: Tensor, starts: Tensor) -> Tensor:
        return linear(bag(words, starts))

    # EmbeddingBag takes all the texts joined, with no padding, and the index at which each starts.
    batch = words[words > 0], lengths.cumsum(0) - lengths
    step = steps.torch_step(model, [bag.weight, *linear.parameters()], batch, labels, compile)
    return step, lambda: steps.named(NAMES, bag.weight, linear.weight.T, linear.bias)


def in_keras(*arrays: Tensor, compile: Call) -> Training:
    from keras import Sequential, layers

    words, _, labels, table, head, bias = arrays
    dtype = table.dtype.name
    model = Sequential(
        [
            layers.Embedding(*table.shape, mask_zero=True, dtype=dtype),
            layers.GlobalAveragePooling1D(dtype=dtype),
            layers.Dense(texts.CLASSES, dtype=dtype),
        ]
    )
    steps.keras_layer(model, [words.shape], table, head, bias)
    step = steps.keras_step(model, model.weights, [words], labels, compile)
    return step, lambda: steps.named(NAMES, *(weight.value for weight in model.weights))


def in_paddle(*arrays: Tensor, compile: Call, note: Call) -> Training:
    import paddle
    from paddle import nn

    words, _, labels, table, head, bias = arrays
    if steps.compiles(compile):
        note(
            "Paddle's compiled embedding has a dense gradient, so each step updates the whole table"
        )
    paddle.set_default_dtype(table.dtype)
    lookup = steps.paddle_layer(nn.Embedding(*table.shape, sparse=True), weight=table)
    linear = steps.paddle_layer(nn.Linear(*head.shape), weight=head, bias=bias)

    def model(words: Tensor, mask: Tensor) -> Tensor:
        return linear((lookup(words) * mask).sum(1) / mask.sum(1))

    weights = [lookup.weight, *linear.parameters()]
    mask = (words > 0).astype(table.dtype)[..., None]
    step = steps.paddle_step(model, weights, (words, mask), labels, compile)
    return step, lambda: steps.named(NAMES, *weights)


def in_jax(*arrays: Tensor, compile: Call, note: Call) -> Training:
    words, _, labels, *weights = arrays
    note("jax.numpy has no sparse gradients, so each step updates the whole table")

    def model(words: Tensor, table: Tensor, head: Tensor, bias: Tensor) -> Tensor:
        mask = (words > 0)[..., None].astype(table.dtype)
        means = (table[words] * mask).sum(1) / mask.sum(1)
        return means @ head + bias

    return steps.jax_training(model, steps.named(NAMES, *weights), [words], labels, compile)


def trains_on(shape: tuple[int, ...]) -> tuple[int, str]:
    """Return what one step trains on. Defining this makes the harness report texts a second."""
    return shape[0], "texts"


SETUPS = {"torch": in_torch, "tensorflow": in_keras, "paddle": in_paddle, "jax": in_jax}
