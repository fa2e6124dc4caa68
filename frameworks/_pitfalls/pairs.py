"""Functions that take two NumPy rows and return their cosine as a Python float.

On a GPU, each call pays for its own copies. The report shows these functions as written.
"""

import numpy as np

from frameworks._adapter import Adapter, Host


def numpy_cosine(adapter: Adapter, a: Host, b: Host) -> float:
    norms = np.linalg.norm(a) * np.linalg.norm(b)
    return float(a @ b / norms) if norms else 0.0


def torch_cosine(adapter: Adapter, a: Host, b: Host) -> float:
    import torch

    return float(torch.cosine_similarity(adapter.to_device(a), adapter.to_device(b), dim=0))


def tensorflow_cosine(adapter: Adapter, a: Host, b: Host) -> float:
    import tensorflow as tf

    u, v = adapter.to_device(a), adapter.to_device(b)
    return float(tf.math.divide_no_nan(tf.reduce_sum(u * v), tf.norm(u) * tf.norm(v)))


def paddle_cosine(adapter: Adapter, a: Host, b: Host) -> float:
    import paddle

    u, v = adapter.to_device(a), adapter.to_device(b)
    return float(paddle.nn.functional.cosine_similarity(u, v, axis=0))


def adapter_cosine(adapter: Adapter, a: Host, b: Host) -> float:
    both = adapter.cosine(adapter.to_device(np.stack([a, b])))  # type: ignore[attr-defined]
    adapter.wait(both)
    return float(adapter.to_host(both)[0, 1])
