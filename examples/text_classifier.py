"""A text classifier's forward pass, with the same weights in four frameworks.

python -m harness compare examples/text_classifier.py
"""

import numpy as np

VOCABULARY, CLASSES = 20_000, 20
SHAPES = [(32, 64, 128), (512, 200, 128)]  # texts × tokens in a text × embedding width


def inputs(shape, rng):
    texts, length, width = shape
    tokens = rng.integers(0, VOCABULARY, (texts, length))
    table = rng.standard_normal((VOCABULARY, width))
    weights = rng.standard_normal((width, CLASSES))
    bias = rng.standard_normal(CLASSES)
    return tokens, table, weights, bias


def in_numpy(tokens, table, weights, bias):
    wide = np.promote_types(table.dtype, np.float32)  # or NumPy would sum bfloat16 in bfloat16
    pooled = table[tokens].mean(axis=1, dtype=wide).astype(table.dtype, copy=False)
    logits = pooled @ weights + bias
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities = powers / powers.sum(axis=1, keepdims=True)
    return {"pooled": pooled, "logits": logits, "probabilities": probabilities}


def in_torch(tokens, table, weights, bias):
    import torch

    pooled = torch.nn.functional.embedding_bag(tokens, table, mode="mean")
    logits = torch.addmm(bias, pooled, weights)
    return {"pooled": pooled, "logits": logits, "probabilities": logits.softmax(dim=1)}


def in_tensorflow(tokens, table, weights, bias):
    import tensorflow as tf

    pooled = tf.reduce_mean(tf.gather(table, tokens), axis=1)
    logits = tf.matmul(pooled, weights) + bias
    return {"pooled": pooled, "logits": logits, "probabilities": tf.nn.softmax(logits)}


def in_paddle(tokens, table, weights, bias):
    from paddle.nn import functional

    pooled = functional.embedding(tokens, table).mean(axis=1)
    logits = functional.linear(pooled, weights, bias)
    return {"pooled": pooled, "logits": logits, "probabilities": functional.softmax(logits)}


reference = in_numpy  # it is given the inputs in float64

FUNCTIONS = {"numpy": in_numpy, "torch": in_torch, "tensorflow": in_tensorflow, "paddle": in_paddle}
