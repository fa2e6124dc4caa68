"""An embedding, and an LSTM that skips the padding.

Its gates are in the order input, forget, cell, output. PyTorch's and Paddle's have a second bias,
which is held at zero here: training both would move their sum twice as fast as Keras's one.

This is a workload file for `train`. `inputs` makes a batch of texts, padded with word 0, and the
initial weights. Each `in_...` function gets those as its framework's tensors, and returns a
training step and a function that reads the weights: see `steps`. `note` adds a remark to the
report.
"""

from typing import Any

import numpy as np

from harness.workloads.classifiers import steps, texts
from harness.workloads.classifiers.steps import Call, Tensor, Training

SHAPES = [(texts.TEXTS, texts.LENGTH)]  # the default shape
KEYS = {"vocabulary": texts.VOCABULARY, "width": texts.WIDTH}  # the parameters' defaults
# The weights, in the order in which `inputs` returns them.
NAMES = "table", "kernel", "recurrent", "gate_bias", "head", "bias"
GATES = 4


def inputs(shape: tuple[int, ...], rng: np.random.Generator, vocabulary: int, width: int) -> Any:
    kernel = texts.kernel(rng, width, GATES * width)
    recurrent = texts.kernel(rng, width, GATES * width)
    gate_bias = texts.bias(rng, GATES * width)
    table = texts.table(rng, vocabulary, width)
    head, bias = texts.head(rng, width)
    words, lengths, labels = texts.batch(shape, rng, vocabulary)
    return words, lengths, labels, table, kernel, recurrent, gate_bias, head, bias


def with_two_biases(kernel: Tensor, recurrent: Tensor, bias: Tensor) -> dict[str, Tensor]:
    """Return the gates' weights under the names, and in the layout, of PyTorch and Paddle."""
    names = "weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"
    return steps.named(names, kernel.T, recurrent.T, bias, 0 * bias)


def gate_weights(lstm: Any) -> list[Tensor]:
    """Return the gates' weights of a PyTorch or Paddle LSTM, in the layout of `inputs`."""
    return [lstm.weight_ih_l0.T, lstm.weight_hh_l0.T, lstm.bias_ih_l0]


def in_torch(*arrays: Tensor, compile: Call) -> Training:
    from torch import nn

    words, lengths, labels, table, *gates, head, bias = arrays
    lookup = steps.torch_layer(nn.Embedding(*table.shape), weight=table)
    width = table.shape[1]
    lstm = steps.torch_layer(nn.LSTM(width, width), **with_two_biases(*gates))
    lstm.bias_hh_l0.requires_grad_(False)
    linear = steps.torch_layer(nn.Linear(*head.shape), weight=head.T, bias=bias)

    def model(words: Tensor, lengths: Tensor) -> Tensor:
        packed = nn.utils.rnn.pack_padded_sequence(
            lookup(words), lengths, batch_first=True, enforce_sorted=False
        )
        _, (last, _) = lstm(packed)  # the final hidden state of each layer, and there is one
        return linear(last[0])

    def state() -> Any:
        return steps.named(NAMES, lookup.weight, *gate_weights(lstm), linear.weight.T, linear.bias)

    weights = [lookup.weight, *lstm.parameters(), *linear.parameters()]
    return steps.torch_step(model, weights, (words, lengths.cpu()), labels, compile), state


def in_keras(*arrays: Tensor, compile: Call) -> Training:
    from keras import Sequential, layers

    words, _, labels, *weights = arrays
    table, dtype = weights[0], weights[0].dtype.name
    lstm = layers.LSTM(
        table.shape[1],
        dtype=dtype,
        # On a GPU, "auto" takes cuDNN's LSTM, which XLA cannot compile.
        use_cudnn=False if steps.compiles_with_xla(compile) else "auto",
        recurrent_initializer="zeros",  # it is overwritten, and the default has no bfloat16 kernel
    )
    model = Sequential(
        [
            layers.Embedding(*table.shape, mask_zero=True, dtype=dtype),
            lstm,
            layers.Dense(texts.CLASSES, dtype=dtype),
        ]
    )
    steps.keras_layer(model, [words.shape], *weights)
    step = steps.keras_step(model, model.weights, [words], labels, compile)
    return step, lambda: steps.named(NAMES, *(weight.value for weight in model.weights))


def in_paddle(*arrays: Tensor, compile: Call) -> Training:
    import paddle
    from paddle import nn

    words, lengths, labels, table, *gates, head, bias = arrays
    paddle.set_default_dtype(table.dtype)
    lookup = steps.paddle_layer(nn.Embedding(*table.shape), weight=table)
    width = table.shape[1]
    lstm = steps.paddle_layer(nn.LSTM(width, width), **with_two_biases(*gates))
    linear = steps.paddle_layer(nn.Linear(*head.shape), weight=head, bias=bias)

    def model(words: Tensor, lengths: Tensor) -> Tensor:
        _, (last, _) = lstm(lookup(words), sequence_length=lengths)
        return linear(last[0])

    def state() -> Any:
        return steps.named(NAMES, lookup.weight, *gate_weights(lstm), *linear.parameters())

    # Paddle's CPU kernel needs every gradient to be asked for. So the second bias is not frozen,
    # but only left out of the weights that are trained.
    gates = [lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0]
    weights = [lookup.weight, *gates, *linear.parameters()]
    return steps.paddle_step(model, weights, (words, lengths), labels, compile), state


def in_jax(*arrays: Tensor, compile: Call, note: Call) -> Training:
    import jax
    from jax import numpy as jnp

    words, _, labels, *weights = arrays

    if not steps.compiles(compile):
        note("without jax.jit, JAX compiles the loop's gradient again in every step")

    def read_word(carry: Any, word: Any) -> Any:
        """Advance every text by one word. Padding leaves a text's hidden state as it is."""
        hidden, cell, recurrent = carry
        gate_inputs, is_word = word
        i, f, g, o = jnp.split(gate_inputs + hidden @ recurrent, GATES, axis=1)
        cell = jax.nn.sigmoid(f) * cell + jax.nn.sigmoid(i) * jnp.tanh(g)
        hidden = jnp.where(is_word, jax.nn.sigmoid(o) * jnp.tanh(cell), hidden)
        return (hidden, cell, recurrent), None

    def model(words: Tensor, **w: Tensor) -> Tensor:
        # `scan` loops over the first axis, so the words' positions come first.
        gate_inputs = w["table"][words.T] @ w["kernel"] + w["gate_bias"]
        width = w["table"].shape[1]
        zeros = jnp.zeros((len(words), width), gate_inputs.dtype)
        is_word = words.T[..., None] > 0
        start = zeros, zeros, w["recurrent"]
        (last, _, _), _ = jax.lax.scan(read_word, start, (gate_inputs, is_word))
        return last @ w["head"] + w["bias"]

    return steps.jax_training(model, steps.named(NAMES, *weights), [words], labels, compile)


def trains_on(shape: tuple[int, ...]) -> tuple[int, str]:
    """Return what one step trains on. Defining this makes the harness report texts a second."""
    return shape[0], "texts"


SETUPS = {"torch": in_torch, "tensorflow": in_keras, "paddle": in_paddle, "jax": in_jax}
