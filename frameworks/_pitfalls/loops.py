"""Loops that fill `out[i, j]` with the cosine of rows i and j of the NumPy matrix `x`.

They are slow on purpose, as examples of common mistakes. The report shows them as written.
"""

import math
from collections.abc import Callable
from typing import Any

from frameworks._adapter import Host


def pure_python(x: Host, out: Any) -> None:
    rows = x.tolist()
    for i, a in enumerate(rows):
        for j, b in enumerate(rows):
            dot = aa = bb = 0.0
            for p, q in zip(a, b, strict=True):
                dot += p * q
                aa += p * p
                bb += q * q
            norms = math.sqrt(aa) * math.sqrt(bb)
            out[i, j] = dot / norms if norms else 0.0


def rebuilt_graph(x: Host, out: Any) -> None:
    import tensorflow as tf

    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        for i in range(len(x)):
            for j in range(len(x)):
                # These lines add nodes to the graph, and none is ever removed.
                a, b = tf.constant(x[i]), tf.constant(x[j])
                cosine = tf.math.divide_no_nan(tf.reduce_sum(a * b), tf.norm(a) * tf.norm(b))
                out[i, j] = session.run(cosine)


def every_pair(x: Host, out: Any, cosine: Callable[[Host, Host], float]) -> None:
    for i in range(len(x)):
        for j in range(len(x)):
            out[i, j] = cosine(x[i], x[j])


def half_the_pairs(x: Host, out: Any, cosine: Callable[[Host, Host], float]) -> None:
    for i in range(len(x)):
        for j in range(i, len(x)):
            out[i, j] = out[j, i] = cosine(x[i], x[j])
