"""An embedding, a convolution over three words at a time, and the maximum over each text.

This is a workload file for `train`. `inputs` makes a batch of texts, padded with word 0, and the
initial weights. Each `in_...` function gets those as its framework's tensors, and returns a
training step and a function that reads the weights: see `steps`.
"""

from typing import Any

import numpy as np

from harness.workloads.classifiers import steps, texts
from harness.workloads.classifiers.steps import Call, Tensor, Training

SHAPES = [(texts.TEXTS, texts.LENGTH)]  # the default shape
KEYS = {"vocabulary": texts.VOCABULARY, "width": texts.WIDTH}  # the parameters' defaults
# The weights, in the order in which `inputs` returns them.
NAMES = "table", "filters", "filter_bias", "head", "bias"
WINDOW = 3  # words


def inputs(shape: tuple[int, ...], rng: np.random.Generator, vocabulary: int, width: int) -> Any:
    # The filters are kept small: the maxima are all positive, and large ones would make the loss
    # too steep for the learning rate. Their axes are the window, the inputs and the outputs.
    filters = texts.kernel(rng, WINDOW, width, width) / 8
    filter_bias = texts.bias(rng, width)
    table = texts.table(rng, vocabulary, width)
    head, bias = texts.head(rng, width)
    words, lengths, labels = texts.batch(shape, rng, vocabulary)
    return words, lengths, labels, table, filters, filter_bias, head, bias


def window_mask(words: Tensor) -> Tensor:
    """Return a mask of the windows that hold no padding: those whose last word is real.

    The other windows' features are set to zero, which after a ReLU cannot raise the maximum.
    """
    return words[:, WINDOW - 1 :] > 0


def in_torch(*arrays: Tensor, compile: Call) -> Training:
    from torch import nn

    words, _, labels, table, filters, filter_bias, head, bias = arrays
    lookup = steps.torch_layer(nn.Embedding(*table.shape), weight=table)
    conv = nn.Conv1d(*filters.shape[1:], WINDOW)
    steps.torch_layer(conv, weight=filters.permute(2, 1, 0), bias=filter_bias)
    linear = steps.torch_layer(nn.Linear(*head.shape), weight=head.T, bias=bias)

    def model(words: Tensor, mask: Tensor) -> Tensor:
        features = conv(lookup(words).transpose(1, 2)).relu() * mask
        return linear(features.max(dim=2).values)

    def state() -> Any:
        filters = conv.weight.permute(2, 1, 0), conv.bias
        return steps.named(NAMES, lookup.weight, *filters, linear.weight.T, linear.bias)

    weights = [lookup.weight, *conv.parameters(), *linear.parameters()]
    batch = words, window_mask(words)[:, None].to(table.dtype)
    return steps.torch_step(model, weights, batch, labels, compile), state


def in_keras(*arrays: Tensor, compile: Call) -> Training:
    from keras import Input, Model, layers, ops

    words, _, labels, *weights = arrays
    table, dtype = weights[0], weights[0].dtype.name
    batch = words, ops.cast(window_mask(words)[..., None], dtype)
    ids, mask = (Input(tensor.shape[1:], dtype=tensor.dtype.name) for tensor in batch)
    x = layers.Embedding(*table.shape, dtype=dtype)(ids)
    x = layers.Conv1D(table.shape[1], WINDOW, activation="relu", dtype=dtype)(x)
    x = layers.GlobalMaxPooling1D(dtype=dtype)(x * mask)
    model = Model((ids, mask), layers.Dense(texts.CLASSES, dtype=dtype)(x))
    model.set_weights(weights)
    step = steps.keras_step(model, model.weights, [batch], labels, compile)
    return step, lambda: steps.named(NAMES, *(weight.value for weight in model.weights))


def in_paddle(*arrays: Tensor, compile: Call) -> Training:
    import paddle
    from paddle import nn

    words, _, labels, table, filters, filter_bias, head, bias = arrays
    paddle.set_default_dtype(table.dtype)
    lookup = steps.paddle_layer(nn.Embedding(*table.shape), weight=table)
    conv = nn.Conv1D(*filters.shape[1:], WINDOW)
    steps.paddle_layer(conv, weight=filters.transpose([2, 1, 0]), bias=filter_bias)
    linear = steps.paddle_layer(nn.Linear(*head.shape), weight=head, bias=bias)

    def model(words: Tensor, mask: Tensor) -> Tensor:
        features = nn.functional.relu(conv(lookup(words).transpose([0, 2, 1]))) * mask
        # Not paddle.max, which gives each of several equal maxima the whole gradient.
        return linear(nn.functional.adaptive_max_pool1d(features, 1).squeeze(2))

    def state() -> Any:
        filters = conv.weight.transpose([2, 1, 0]), conv.bias
        return steps.named(NAMES, lookup.weight, *filters, *linear.parameters())

    weights = [lookup.weight, *conv.parameters(), *linear.parameters()]
    batch = words, window_mask(words).astype(table.dtype).unsqueeze(1)
    return steps.paddle_step(model, weights, batch, labels, compile), state


def in_jax(*arrays: Tensor, compile: Call) -> Training:
    import jax

    words, _, labels, *weights = arrays

    def model(words: Tensor, **w: Tensor) -> Tensor:
        x = w["table"][words]
        windows = words.shape[1] - WINDOW + 1
        features = sum(x[:, n : n + windows] @ w["filters"][n] for n in range(WINDOW))
        features = jax.nn.relu(features + w["filter_bias"]) * window_mask(words)[..., None]
        return features.max(axis=1) @ w["head"] + w["bias"]

    return steps.jax_training(model, steps.named(NAMES, *weights), [words], labels, compile)


def trains_on(shape: tuple[int, ...]) -> tuple[int, str]:
    """Return what one step trains on. Defining this makes the harness report texts a second."""
    return shape[0], "texts"


SETUPS = {"torch": in_torch, "tensorflow": in_keras, "paddle": in_paddle, "jax": in_jax}
