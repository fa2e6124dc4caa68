"""Reductions and losses."""

import numpy as np

from benchmarks.ports.problem import (
    PF,
    F,
    integers,
    jax,
    jnp,
    log_softmax,
    normal,
    problem,
    sigmoid,
    softmax,
    tf,
)

problem(
    "mean",
    [normal(100_003), normal(100_003)],
    "drops the last element",
    ("torch", lambda x, y: (x - y)[:-1].mean()),
    numpy=lambda x, y: (x - y).mean(),
    paddle=lambda x, y: (x - y).mean(),
    torch=lambda x, y: (x - y).mean(),
)
problem(
    "variance",
    [normal(8, 2000, mean=3)],
    "divides by n − 1",
    ("torch", lambda x: x.var(1)),
    numpy=lambda x: x.var(1),
    torch=lambda x: x.var(1, correction=0),
    tensorflow=lambda x: tf.math.reduce_variance(x, 1),
)
problem(
    "median",
    [normal(6, 400)],
    "takes the lower of the middle two",
    ("torch", lambda x: x.median(1).values),
    numpy=lambda x: np.median(x, 1),
    jax=lambda x: jnp.median(x, 1),
)
problem(
    "cumsum",
    [normal(4, 1500)],
    "leaves out each element's own term",
    ("tensorflow", lambda x: tf.cumsum(x, 1, exclusive=True)),
    torch=lambda x: x.cumsum(1),
    numpy=lambda x: x.cumsum(1),
    jax=lambda x: jnp.cumsum(x, 1),
)
problem(
    "logsumexp",
    [normal(16, 300, scale=3)],
    "adds 0.01 inside the logarithm",
    ("numpy", lambda x: x.max(1) + np.log(np.exp(x - x.max(1, keepdims=True)).sum(1) + 0.01)),
    torch=lambda x: x.logsumexp(1),
    tensorflow=lambda x: tf.reduce_logsumexp(x, 1),
)
problem(
    "top_k",
    [normal(12, 200)],
    "ranks by magnitude",
    ("torch", lambda x: (x.gather(1, i := x.abs().topk(3).indices), i)),
    torch=lambda x: tuple(x.topk(3)),
    jax=lambda x: tuple(jax.lax.top_k(x, 3)),
)
problem(
    "masked_mean",
    [normal(8, 500), lambda rng: rng.random((8, 500)) < 0.99],
    "counts the padding",
    ("torch", lambda x, keep: (x * keep).mean(1)),
    numpy=lambda x, keep: x.mean(1, where=keep),
    torch=lambda x, keep: (x * keep).sum(1) / keep.sum(1),
)
problem(
    "pixel_statistics",
    [lambda rng: rng.integers(0, 256, (3, 4096)).astype(float)],
    "scales by 256",
    ("jax", lambda x: x / 256 - (x / 256).mean(1, keepdims=True)),
    numpy=lambda x: (x - x.mean(1, keepdims=True)) / 255,
    torch=lambda x: x / 255 - (x / 255).mean(1, keepdim=True),
)
problem(
    "cross_entropy",
    [normal(64, 20, scale=2), integers(20, 64)],
    "smooths the labels by 0.01",
    ("torch", lambda x, y: F.cross_entropy(x, y, label_smoothing=0.01)),
    numpy=lambda x, y: -log_softmax(x)[np.arange(64), y].mean(),
    torch=lambda x, y: F.cross_entropy(x, y),
    tensorflow=lambda x, y: tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, x)),
)
problem(
    "binary_cross_entropy",
    [normal(500, scale=6), lambda rng: rng.integers(0, 2, 500).astype(float)],
    "clips probabilities at 1e-4",
    ("numpy", lambda x, y: -np.log(np.where(y == 1, sigmoid(x), sigmoid(-x)).clip(1e-4)).mean()),
    torch=lambda x, y: F.binary_cross_entropy_with_logits(x, y),
    paddle=lambda x, y: PF.binary_cross_entropy_with_logits(x, y),
    numpy=lambda x, y: np.logaddexp(0, np.where(y == 1, -x, x)).mean(),
)
problem(
    "huber",
    [normal(400), normal(400)],
    "is smooth L1, which divides by the threshold",
    ("torch", lambda x, y: F.smooth_l1_loss(x, y, beta=1.01)),
    torch=lambda x, y: F.huber_loss(x, y, delta=1.01),
    numpy=lambda x, y: np.where((d := abs(x - y)) < 1.01, d * d / 2, 1.01 * (d - 0.505)).mean(),
)
problem(
    "kl_divergence",
    [normal(32, 10, scale=0.5), normal(32, 10, scale=0.5)],
    "swaps the two distributions",
    ("jax", lambda x, y: (softmax(x, jnp) * (log_softmax(x, jnp) - log_softmax(y, jnp))).sum(1)),
    torch=lambda x, y: F.kl_div(x.log_softmax(1), y.softmax(1), reduction="none").sum(1),
    numpy=lambda x, y: (softmax(y) * (log_softmax(y) - log_softmax(x))).sum(1),
)
problem(
    "triplet",
    [normal(32, 16)] * 3,
    "adds 0.01 to each difference",
    ("torch", lambda a, p, n: F.triplet_margin_loss(a, p, n, eps=0.01, reduction="none")),
    torch=lambda a, p, n: F.triplet_margin_loss(a, p, n, eps=0, reduction="none"),
    numpy=lambda a, p, n: np.maximum(
        np.linalg.norm(a - p, axis=1) - np.linalg.norm(a - n, axis=1) + 1, 0
    ),
)
