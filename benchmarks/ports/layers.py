"""Activations, normalisations, convolutions, recurrences and attention."""

import numpy as np

from benchmarks.ports.problem import (
    PF,
    F,
    jax,
    jnp,
    normal,
    problem,
    sigmoid,
    softmax,
    tf,
    torch,
    weights,
)


def standardised(x, axes, eps=1e-5, ddof=0):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True, ddof=ddof) + eps)


def convolved(x, w, pad=((1, 1), (1, 1)), stride=1):
    return (
        jax.lax.conv(x, w, (stride, stride), pad)
        if isinstance(pad, str)
        else jax.lax.conv_general_dilated(x, w, (stride, stride), pad)
    )


def lstm(x, w, u, xp=np, order=(0, 1, 2, 3), forget_bias=0):
    h = c = xp.zeros((x.shape[1], len(u)), x.dtype)
    for step in x:
        gates = xp.split(step @ w + h @ u, 4, 1)
        i, f, g, o = (gates[place] for place in order)
        c = sigmoid(f + forget_bias, xp) * c + sigmoid(i, xp) * xp.tanh(g)
        h = sigmoid(o, xp) * xp.tanh(c)
    return h


def torch_cell(name, x, w, u):
    """PyTorch's own recurrent kernel, with these weights and no bias."""
    zeros = x.new_zeros(1, x.shape[1], len(u))
    start = (zeros, zeros) if name == "lstm" else zeros
    return getattr(torch, name)(x, start, [w.T, u.T], False, 1, 0.0, False, False, False)[0][-1]


def gru(x, w, u, reset_after=True):
    h = np.zeros((x.shape[1], len(u)), x.dtype)
    for step in x:
        (xr, xz, xn), (ur, uz, un) = np.split(step @ w, 3, 1), np.split(u, 3, 1)
        r, z = sigmoid(xr + h @ ur), sigmoid(xz + h @ uz)
        h = z * h + (1 - z) * np.tanh(xn + (r * (h @ un) if reset_after else (r * h) @ un))
    return h


def attention(q, k, v, xp=np, scale=0.25, keep=True):
    return softmax(xp.where(keep, q @ k.swapaxes(-1, -2) * scale, -1e4), xp) @ v


def rotary(x, xp, base=10_000):
    angles = xp.asarray(np.arange(12)[:, None] * base ** (-np.arange(8) / 8))
    cos, sin = (xp.asarray(f(angles), dtype=x.dtype) for f in (xp.cos, xp.sin))
    return xp.concatenate([x[:, :8] * cos - x[:, 8:] * sin, x[:, :8] * sin + x[:, 8:] * cos], 1)


IMAGES, QKV = [normal(2, 6, 12, 12), weights(5, 6, 3, 3)], [normal(2, 2, 24, 16)] * 3

problem(
    "gelu",
    [normal(32, 64), weights(64, 64)],
    "is the tanh form",
    ("jax", lambda x, w: jax.nn.gelu(x @ w)),
    torch=lambda x, w: F.gelu(x @ w),
    tensorflow=lambda x, w: tf.nn.gelu(x @ w),
    paddle=lambda x, w: PF.gelu(x @ w),
)
problem(
    "leaky_relu",
    [normal(32, 64), weights(64, 32)],
    "has a slope of 0.02 for 0.01",
    ("torch", lambda x, w: F.leaky_relu(x @ w, 0.02)),
    torch=lambda x, w: F.leaky_relu(x @ w),
    jax=lambda x, w: jax.nn.leaky_relu(x @ w),
)
problem(
    "layer_norm",
    [normal(16, 64)],
    "has an epsilon of 0.001",
    ("numpy", lambda x: standardised(x, -1, eps=1e-3)),
    numpy=lambda x: standardised(x, -1),
    torch=lambda x: F.layer_norm(x, [64]),
    paddle=lambda x: PF.layer_norm(x, [64]),
)
problem(
    "rms_norm",
    [normal(32, 64, scale=0.02)],
    "has the dtype's epsilon",
    ("torch", lambda x: F.rms_norm(x, [64], eps=1e-7)),
    torch=lambda x: F.rms_norm(x, [64], eps=1e-6),
    jax=lambda x: x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6),
)
problem(
    "batch_norm",
    [normal(8, 4, 6, 6, mean=1)],
    "uses the unbiased variance",
    ("numpy", lambda x: standardised(x, (0, 2, 3), ddof=1)),
    torch=lambda x: F.batch_norm(x, None, None, training=True),
    tensorflow=lambda x: tf.nn.batch_normalization(
        x, *tf.nn.moments(x, [0, 2, 3], keepdims=True), None, None, 1e-5
    ),
)
problem(
    "group_norm",
    [normal(4, 8, 50)],
    "groups every second channel",
    ("numpy", lambda x: standardised(x.reshape(4, 4, 2, 50), (1, 3)).reshape(x.shape)),
    numpy=lambda x: standardised(x.reshape(4, 2, -1), -1).reshape(x.shape),
    torch=lambda x: F.group_norm(x, 2),
)
problem(
    "convolution",
    IMAGES,
    "flips the kernel",
    ("jax", lambda x, w: convolved(x, w[..., ::-1, ::-1])),
    torch=lambda x, w: F.conv2d(x, w, padding=1),
    jax=convolved,
    paddle=lambda x, w: PF.conv2d(x, w, padding=1),
)
problem(
    "strided_convolution",
    IMAGES,
    "pads on one side, as SAME does",
    ("jax", lambda x, w: convolved(x, w, "SAME", stride=2)),
    torch=lambda x, w: F.conv2d(x, w, padding=1, stride=2),
    jax=lambda x, w: convolved(x, w, stride=2),
)
problem(
    "average_pooling",
    IMAGES[:1],
    "counts the padding",
    ("torch", lambda x: F.avg_pool2d(x, 3, 1, 1)),
    torch=lambda x: F.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
    paddle=lambda x: PF.avg_pool2d(x, 3, 1, 1),
)
problem(
    "resizing",
    IMAGES[:1],
    "aligns the corners",
    ("torch", lambda x: F.interpolate(x, (24, 24), mode="bilinear", align_corners=True)),
    torch=lambda x: F.interpolate(x, (24, 24), mode="bilinear"),
    jax=lambda x: jax.image.resize(x, (2, 6, 24, 24), "bilinear"),
)
problem(
    "lstm",
    [normal(12, 4, 8), weights(8, 64), weights(16, 64)],
    "has two gates in another order",
    ("numpy", lambda x, w, u: lstm(x, w, u, order=(1, 0, 2, 3))),
    numpy=lstm,
    torch=lambda x, w, u: torch_cell("lstm", x, w, u),
)
problem(
    "gru",
    [normal(12, 4, 8), weights(8, 48), weights(16, 48)],
    "resets before the product",
    ("numpy", lambda x, w, u: gru(x, w, u, reset_after=False)),
    numpy=gru,
    torch=lambda x, w, u: torch_cell("gru", x, w, u),
)
problem(
    "attention",
    QKV,
    "scales by the root of d + 1",
    ("numpy", lambda q, k, v: attention(q, k, v, scale=17**-0.5)),
    numpy=attention,
    torch=lambda q, k, v: F.scaled_dot_product_attention(q, k, v),
    jax=lambda q, k, v: attention(q, k, v, jnp),
)
problem(
    "causal_attention",
    QKV,
    "lets each token see the next",
    ("numpy", lambda q, k, v: attention(q, k, v, keep=np.tri(24, k=1, dtype=bool))),
    numpy=lambda q, k, v: attention(q, k, v, keep=np.tri(24, dtype=bool)),
    torch=lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
)
problem(
    "rotary_embedding",
    [normal(12, 16)],
    "has a base of 10,240",
    ("numpy", lambda x: rotary(x, np, base=10_240)),
    torch=lambda x: rotary(x, torch),
    jax=lambda x: rotary(x, jnp),
)
