"""An embedding, masked self-attention with a residual and a layer norm, and each text's mean."""

from typing import Any

import numpy as np

from harness.workloads.classifiers import steps, texts
from harness.workloads.classifiers.steps import Call, Tensor, Training

SHAPES = [(texts.TEXTS, texts.LENGTH)]
KEYS = {"vocabulary": texts.VOCABULARY, "width": texts.WIDTH}
NAMES = "table", "query", "key", "value", "output", "gain", "shift", "head", "bias"
HEADS, EPSILON = 4, 1e-5


def inputs(shape: tuple[int, ...], rng: np.random.Generator, vocabulary: int, width: int) -> Any:
    if width % HEADS:
        raise ValueError(f"width must be a multiple of its {HEADS} heads")
    projections = [texts.kernel(rng, width, width) for _ in range(4)]
    norm = 1 + texts.bias(rng, width), texts.bias(rng, width)
    weights = texts.table(rng, vocabulary, width), *projections, *norm, *texts.head(rng, width)
    return *texts.batch(shape, rng, vocabulary), *weights


def in_torch(*arrays: Tensor, compile: Call) -> Training:
    import torch
    from torch import nn

    words, _, labels, table, *projections, output, gain, shift, head, bias = arrays
    lookup = steps.torch_layer(nn.Embedding(*table.shape), weight=table)
    attend = nn.MultiheadAttention(len(head), HEADS, bias=False, batch_first=True)
    joined = {"in_proj_weight": torch.cat(projections, 1).T, "out_proj.weight": output.T}
    steps.torch_layer(attend, **joined)
    norm = steps.torch_layer(nn.LayerNorm(len(head), EPSILON), weight=gain, bias=shift)
    linear = steps.torch_layer(nn.Linear(*head.shape), weight=head.T, bias=bias)

    def model(words: Tensor, mask: Tensor) -> Tensor:
        x = lookup(words)
        x = norm(x + attend(x, x, x, key_padding_mask=words == 0, need_weights=False)[0])
        return linear((x * mask).sum(1) / mask.sum(1))

    def state() -> Any:
        projections = *attend.in_proj_weight.T.chunk(3, 1), attend.out_proj.weight.T
        rest = *norm.parameters(), linear.weight.T, linear.bias
        return steps.named(NAMES, lookup.weight, *projections, *rest)

    weights = [*nn.ModuleList([lookup, attend, norm, linear]).parameters()]
    batch = words, (words > 0)[..., None].to(table.dtype)
    return steps.torch_step(model, weights, batch, labels, compile), state


def in_keras(*arrays: Tensor, compile: Call) -> Training:
    from keras import Input, Model, layers, ops

    words, _, labels, *weights = arrays
    (vocabulary, width), dtype = weights[0].shape, weights[0].dtype.name
    ids = Input(words.shape[1:], dtype=words.dtype.name)
    # Given by hand, since the mask of `mask_zero` does not reach the pooling through these layers.
    x, real = layers.Embedding(vocabulary, width, dtype=dtype)(ids), ops.greater(ids, 0)
    attend = layers.MultiHeadAttention(HEADS, width // HEADS, use_bias=False, dtype=dtype)
    x += attend(x, x, attention_mask=ops.expand_dims(real, 1))
    x = layers.LayerNormalization(epsilon=EPSILON, dtype=dtype)(x)
    x = layers.GlobalAveragePooling1D(dtype=dtype)(x, mask=real)
    model = Model(ids, layers.Dense(texts.CLASSES, dtype=dtype)(x))
    pairs = [*zip(model.weights, weights, strict=True)]  # its projections have an axis of heads
    model.set_weights([ops.reshape(given, own.shape) for own, given in pairs])
    shapes = [(own, given.shape) for own, given in pairs]
    step = steps.keras_step(model, model.weights, [words], labels, compile)
    return step, lambda: steps.named(NAMES, *(ops.reshape(*pair) for pair in shapes))


def in_paddle(*arrays: Tensor, compile: Call) -> Training:
    import paddle
    from paddle import nn

    words, _, labels, table, *projections, gain, shift, head, bias = arrays
    paddle.set_default_dtype(table.dtype)
    lookup = steps.paddle_layer(nn.Embedding(*table.shape), weight=table)
    attend = nn.MultiHeadAttention(len(head), HEADS, bias_attr=False)
    names = [f"{name}_proj.weight" for name in ("q", "k", "v", "out")]
    steps.paddle_layer(attend, **steps.named(names, *projections))
    norm = steps.paddle_layer(nn.LayerNorm(len(head), EPSILON), weight=gain, bias=shift)
    linear = steps.paddle_layer(nn.Linear(*head.shape), weight=head, bias=bias)

    def model(words: Tensor, mask: Tensor) -> Tensor:
        x = lookup(words)
        x = norm(x + attend(x, attn_mask=(words > 0).unsqueeze([1, 2])))
        return linear((x * mask).sum(1) / mask.sum(1))

    weights = nn.LayerList([lookup, attend, norm, linear]).parameters()
    batch = words, (words > 0).astype(table.dtype)[..., None]
    step = steps.paddle_step(model, weights, batch, labels, compile)
    return step, lambda: steps.named(NAMES, *weights)


def in_jax(*arrays: Tensor, compile: Call) -> Training:
    import jax
    from jax import numpy as jnp

    words, _, labels, *weights = arrays

    def model(words: Tensor, **w: Tensor) -> Tensor:
        x, real = w["table"][words], words > 0
        q, k, v = ((x @ w[n]).reshape(*words.shape, HEADS, -1) for n in ("query", "key", "value"))
        scores = jnp.einsum("tqhd,tkhd->thqk", q, k) / q.shape[-1] ** 0.5
        shares = jax.nn.softmax(jnp.where(real[:, None, None], scores, -jnp.inf))
        x += jnp.einsum("thqk,tkhd->tqhd", shares, v).reshape(x.shape) @ w["output"]
        x = (x - x.mean(2, keepdims=True)) / jnp.sqrt(x.var(2, keepdims=True) + EPSILON)
        mask = real[..., None].astype(x.dtype)
        return ((x * w["gain"] + w["shift"]) * mask).sum(1) / mask.sum(1) @ w["head"] + w["bias"]

    return steps.jax_training(model, steps.named(NAMES, *weights), [words], labels, compile)


def trains_on(shape: tuple[int, ...]) -> tuple[int, str]:
    """Ask for the training figures, and say what one step trains on."""
    return shape[0], "texts"


SETUPS = {"torch": in_torch, "tensorflow": in_keras, "paddle": in_paddle, "jax": in_jax}
