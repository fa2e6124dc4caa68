"""Gradients, by automatic differentiation and by hand."""

import numpy as np

from benchmarks.ports.layers import IMAGES, QKV, attention, convolved, lstm, torch_cell
from benchmarks.ports.problem import (
    F,
    integers,
    jax,
    jnp,
    normal,
    problem,
    softmax,
    tf,
    torch,
    weights,
)


def in_torch(loss):
    def gradients(*arrays):
        leaves = [each.detach().requires_grad_(each.is_floating_point()) for each in arrays]
        return torch.autograd.grad(loss(*leaves), [each for each in leaves if each.requires_grad])

    return gradients


def in_jax(loss, count):
    return lambda *arrays: jax.grad(loss, range(count))(*arrays)


def in_tensorflow(loss, count):
    def gradients(*arrays):
        with tf.GradientTape() as tape:
            tape.watch(arrays[:count])
            value = loss(*arrays)
        return tape.gradient(value, list(arrays[:count]))

    return gradients


def perceptron_by_hand(x, w, v, y, slope=0):
    hidden = x @ w
    error = (softmax(np.maximum(hidden, 0) @ v) - np.eye(5, dtype=x.dtype)[y]) / len(x)
    back = error @ v.T * np.where(hidden > 0, 1, slope).astype(x.dtype)
    return back @ w.T, x.T @ back, np.maximum(hidden, 0).T @ error


def normalised(x, b, xp, mean=lambda value: value):
    """The bias before a normalisation has a gradient of zero, by cancellation."""
    centred = x + b - mean((x + b).mean(0))
    return xp.sin(centred / xp.sqrt((centred**2).mean(0) + 1e-5)).sum()


problem(
    "perceptron_gradients",
    [normal(32, 20), weights(20, 30), weights(30, 5), integers(5, 32)],
    "leaks 0.01 through the ReLU",
    ("numpy", lambda *arrays: perceptron_by_hand(*arrays, slope=0.01)),
    numpy=perceptron_by_hand,
    torch=in_torch(lambda x, w, v, y: F.cross_entropy((x @ w).relu() @ v, y)),
    tensorflow=in_tensorflow(
        lambda x, w, v, y: tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(y, tf.nn.relu(x @ w) @ v)
        ),
        3,
    ),
)
problem(
    "convolution_gradients",
    IMAGES,
    "stops the gradient of the square's second factor",
    ("torch", in_torch(lambda x, w: ((y := F.conv2d(x, w, padding=1)) * y.detach()).mean())),
    torch=in_torch(lambda x, w: F.conv2d(x, w, padding=1).square().mean()),
    jax=in_jax(lambda x, w: (convolved(x, w) ** 2).mean(), 2),
)
problem(
    "lstm_gradients",
    [normal(4, 4, 8), weights(8, 64), weights(16, 64)],
    "has a forget bias of 0.01",
    ("jax", in_jax(lambda x, w, u: lstm(x, w, u, jnp, forget_bias=0.01).sum(), 3)),
    torch=in_torch(lambda x, w, u: torch_cell("lstm", x, w, u).sum()),
    jax=in_jax(lambda x, w, u: lstm(x, w, u, jnp).sum(), 3),
)
problem(
    "attention_gradients",
    QKV,
    "scales by 0.251",
    (
        "torch",
        in_torch(
            lambda q, k, v: F.scaled_dot_product_attention(q, k, v, scale=0.251).square().sum()
        ),
    ),
    torch=in_torch(lambda q, k, v: F.scaled_dot_product_attention(q, k, v).square().sum()),
    jax=in_jax(lambda q, k, v: (attention(q, k, v, jnp) ** 2).sum(), 3),
)
problem(
    "normalisation_gradients",
    [normal(32, 10), normal(10)],
    "takes the mean for a constant",
    ("torch", in_torch(lambda x, b: normalised(x, b, torch, torch.Tensor.detach))),
    torch=in_torch(lambda x, b: normalised(x, b, torch)),
    jax=in_jax(lambda x, b: normalised(x, b, jnp), 2),
)
