"""Linear algebra."""

import numpy as np

from benchmarks.ports.problem import (
    jnp,
    normal,
    problem,
    tf,
    torch,
    uniform,
    weights,
)


def positive_definite(rng):
    root = rng.standard_normal((24, 48))
    return root @ root.T / 48


problem(
    "solve",
    [normal(64, 64), normal(64, 2)],
    "solves the transposed system",
    ("torch", lambda a, b: torch.linalg.solve(a.T, b)),
    numpy=np.linalg.solve,
    torch=lambda a, b: torch.linalg.solve(a, b),
    jax=lambda a, b: jnp.linalg.solve(a, b),
)
problem(
    "cholesky",
    [positive_definite],
    "adds a jitter of 0.001",
    ("torch", lambda a: torch.linalg.cholesky(a + 1e-3 * torch.eye(24, dtype=a.dtype))),
    numpy=np.linalg.cholesky,
    tensorflow=lambda a: tf.linalg.cholesky(a),
)
problem(
    "eigenvalues",
    [positive_definite],
    "gives them from the largest down",
    ("torch", lambda a: torch.linalg.svdvals(a)),
    numpy=np.linalg.eigvalsh,
    torch=lambda a: torch.linalg.eigvalsh(a),
)
problem(
    "log_determinant",
    [normal(30, 30)],
    "leaves out the last row and column",
    ("jax", lambda a: jnp.linalg.slogdet(a[:-1, :-1])[1]),
    numpy=lambda a: np.linalg.slogdet(a)[1],
    torch=lambda a: torch.linalg.slogdet(a)[1],
)
problem(
    "least_squares",
    [normal(80, 12), normal(80, 3)],
    "has a ridge of 0.1",
    ("numpy", lambda a, b: np.linalg.solve(a.T @ a + 0.1 * np.eye(12, dtype=a.dtype), a.T @ b)),
    numpy=lambda a, b: np.linalg.lstsq(a, b)[0],
    torch=lambda a, b: torch.linalg.pinv(a) @ b,
)
problem(
    "chain",
    [normal(20, 300), weights(300, 40), weights(40, 7)],
    "drops the last term of a sum",
    ("paddle", lambda a, b, c: a[:, :-1] @ b[:-1] @ c),
    numpy=lambda a, b, c: a @ b @ c,
    torch=lambda a, b, c: a @ (b @ c),
)
problem(
    "distances",
    [normal(20, 8), normal(30, 8)],
    "adds 0.001 under the root",
    ("jax", lambda a, b: jnp.sqrt(((a[:, None] - b) ** 2).sum(-1) + 1e-3)),
    numpy=lambda a, b: np.sqrt(((a[:, None] - b) ** 2).sum(-1)),
    torch=lambda a, b: torch.cdist(a, b),
)
problem(
    "fourier",
    [uniform(16, 30)],
    "has the other sign in its exponent",
    ("torch", lambda x: torch.fft.ifft2(x, norm="forward")),
    numpy=np.fft.fft2,
    torch=lambda x: torch.fft.fft2(x),
    jax=lambda x: jnp.fft.fft2(x),
)
