"""An embedding, masked self-attention with a residual and a layer norm, and each text's mean.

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
NAMES = "table", "query", "key", "value", "output", "gain", "shift", "head", "bias"
HEADS = 4  # of attention. The weight named "head" is another thing: the classifier's last layer.
EPSILON = 1e-5  # added to the variance in the layer norm


def inputs(shape: tuple[int, ...], rng: np.random.Generator, vocabulary: int, width: int) -> Any:
    if width % HEADS:
        raise ValueError(f"width must be a multiple of its {HEADS} heads")
    query, key, value, output = (texts.kernel(rng, width, width) for _ in range(4))
    gain = 1 + texts.bias(rng, width)  # the layer norm's
    shift = texts.bias(rng, width)
    table = texts.table(rng, vocabulary, width)
    head, bias = texts.head(rng, width)
    words, lengths, labels = texts.batch(shape, rng, vocabulary)
    return words, lengths, labels, table, query, key, value, output, gain, shift, head, bias


def in_torch(*arrays: Tensor, compile: Call) -> Training:
    import torch
    from torch import nn

    words, _, labels, table, query, key, value, output, gain, shift, head, bias = arrays
    width = table.shape[1]
    lookup = steps.torch_layer(nn.Embedding(*table.shape), weight=table)
    attend = nn.MultiheadAttention(width, HEADS, bias=False, batch_first=True)
    # PyTorch keeps the three input projections in one matrix.
    stacked = torch.cat([query, key, value], 1).T
    steps.torch_layer(attend, **{"in_proj_weight": stacked, "out_proj.weight": output.T})
    norm = steps.torch_layer(nn.LayerNorm(width, EPSILON), weight=gain, bias=shift)
    linear = steps.torch_layer(nn.Linear(*head.shape), weight=head.T, bias=bias)

    def model(words: Tensor, mask: Tensor) -> Tensor:
        x = lookup(words)
        x = norm(x + attend(x, x, x, key_padding_mask=words == 0, need_weights=False)[0])
        return linear((x * mask).sum(1) / mask.sum(1))

    def state() -> Any:
        projections = [*attend.in_proj_weight.T.chunk(3, 1), attend.out_proj.weight.T]
        last_layers = [norm.weight, norm.bias, linear.weight.T, linear.bias]
        return steps.named(NAMES, lookup.weight, *projections, *last_layers)

    weights = list(nn.ModuleList([lookup, attend, norm, linear]).parameters())
    mask = (words > 0)[..., None].to(table.dtype)
    return steps.torch_step(model, weights, (words, mask), labels, compile), state


def in_keras(*arrays: Tensor, compile: Call) -> Training:
    from keras import Input, Model, layers, ops

    words, _, labels, *weights = arrays
    vocabulary, width = weights[0].shape
    dtype = weights[0].dtype.name
    ids = Input(words.shape[1:], dtype=words.dtype.name)
    x = layers.Embedding(vocabulary, width, dtype=dtype)(ids)
    # The mask is passed by hand, since that of `mask_zero` does not get through to the pooling.
    is_word = ops.greater(ids, 0)
    attend = layers.MultiHeadAttention(HEADS, width // HEADS, use_bias=False, dtype=dtype)
    x += attend(x, x, attention_mask=ops.expand_dims(is_word, 1))
    x = layers.LayerNormalization(epsilon=EPSILON, dtype=dtype)(x)
    x = layers.GlobalAveragePooling1D(dtype=dtype)(x, mask=is_word)
    model = Model(ids, layers.Dense(texts.CLASSES, dtype=dtype)(x))

    # Keras's projections have an axis for the heads, so weights are reshaped going in and out.
    input_shapes = [weight.shape for weight in weights]
    pairs = zip(weights, model.weights, strict=True)
    model.set_weights([ops.reshape(weight, variable.shape) for weight, variable in pairs])

    def state() -> Any:
        pairs = zip(model.weights, input_shapes, strict=True)
        return steps.named(NAMES, *(ops.reshape(variable, shape) for variable, shape in pairs))

    return steps.keras_step(model, model.weights, [words], labels, compile), state


def in_paddle(*arrays: Tensor, compile: Call) -> Training:
    import paddle
    from paddle import nn

    words, _, labels, table, *projections, gain, shift, head, bias = arrays
    width = table.shape[1]
    paddle.set_default_dtype(table.dtype)
    lookup = steps.paddle_layer(nn.Embedding(*table.shape), weight=table)
    attend = nn.MultiHeadAttention(width, HEADS, bias_attr=False)
    names = [f"{name}_proj.weight" for name in ("q", "k", "v", "out")]
    steps.paddle_layer(attend, **steps.named(names, *projections))
    norm = steps.paddle_layer(nn.LayerNorm(width, EPSILON), weight=gain, bias=shift)
    linear = steps.paddle_layer(nn.Linear(*head.shape), weight=head, bias=bias)

    def model(words: Tensor, mask: Tensor) -> Tensor:
        x = lookup(words)
        x = norm(x + attend(x, attn_mask=(words > 0).unsqueeze([1, 2])))
        return linear((x * mask).sum(1) / mask.sum(1))

    weights = nn.LayerList([lookup, attend, norm, linear]).parameters()
    mask = (words > 0).astype(table.dtype)[..., None]
    step = steps.paddle_step(model, weights, (words, mask), labels, compile)
    return step, lambda: steps.named(NAMES, *weights)


def in_jax(*arrays: Tensor, compile: Call) -> Training:
    import jax
    from jax import numpy as jnp

    words, _, labels, *weights = arrays

    def model(words: Tensor, **w: Tensor) -> Tensor:
        x = w["table"][words]
        is_word = words > 0
        # The axes are t: text, q and k: the query's and key's positions, h: head, d: feature.
        by_head = (*words.shape, HEADS, -1)
        q, k, v = ((x @ w[name]).reshape(by_head) for name in ("query", "key", "value"))
        scores = jnp.einsum("tqhd,tkhd->thqk", q, k) / q.shape[-1] ** 0.5
        attention = jax.nn.softmax(jnp.where(is_word[:, None, None], scores, -jnp.inf))
        x += jnp.einsum("thqk,tkhd->tqhd", attention, v).reshape(x.shape) @ w["output"]
        # The layer norm, and then the mean over each text's words.
        x = (x - x.mean(2, keepdims=True)) / jnp.sqrt(x.var(2, keepdims=True) + EPSILON)
        mask = is_word[..., None].astype(x.dtype)
        means = ((x * w["gain"] + w["shift"]) * mask).sum(1) / mask.sum(1)
        return means @ w["head"] + w["bias"]

    return steps.jax_training(model, steps.named(NAMES, *weights), [words], labels, compile)


def trains_on(shape: tuple[int, ...]) -> tuple[int, str]:
    """Return what one step trains on. Defining this makes the harness report texts a second."""
    return shape[0], "texts"


SETUPS = {"torch": in_torch, "tensorflow": in_keras, "paddle": in_paddle, "jax": in_jax}
