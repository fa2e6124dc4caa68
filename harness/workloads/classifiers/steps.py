"""Each framework's training step: the mean cross-entropy, its gradients, and plain SGD.

The `..._step` functions share their parameters. `model(*texts)` gives the logits, `weights` are the
tensors to train, and `labels` are the true classes. `compile` comes from the harness. It compiles
a function in the mode that is being timed, or in eager mode returns it unchanged. Each `..._step`
returns a function that takes one step and returns the loss.
"""

from collections.abc import Callable, Sequence
from typing import Any

from harness.wire.errors import Failure

RATE = 0.125  # the learning rate, which is exact in every dtype
Call = Callable[..., Any]
Training = tuple[Call, Call]
"""The step, and a function that returns the weights by name, in the layout of the inputs."""
Tensor = Any


def named(names: Sequence[str], *weights: Tensor) -> dict[str, Tensor]:
    return dict(zip(names, weights, strict=True))


def compiles(compile: Call) -> bool:
    """Return whether the mode is a compiled one. In eager mode, `compile` returns its argument."""
    any_function = named
    return compile(any_function) is not any_function


def compiles_with_xla(compile: Call) -> bool:
    """Return whether the mode is TensorFlow's `tf.function(jit_compile=True)`."""
    any_function = named
    return bool(getattr(compile(any_function), "_jit_compile", False))


def is_on_gpu(tensor: Tensor) -> bool:
    """Return whether a TensorFlow tensor is on a GPU."""
    return "GPU" in tensor.device


def torch_step(
    model: Call, weights: Sequence[Tensor], texts: Sequence[Tensor], labels: Tensor, compile: Call
) -> Call:
    import torch

    optimiser = torch.optim.SGD(weights, lr=RATE)

    @compile
    def loss_of(labels: Tensor, *texts: Tensor) -> Tensor:
        return torch.nn.functional.cross_entropy(model(*texts), labels)

    def step() -> Tensor:
        optimiser.zero_grad()
        loss = loss_of(labels, *texts)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def keras_step(
    model: Call, weights: Sequence[Tensor], texts: Sequence[Tensor], labels: Tensor, compile: Call
) -> Call:
    import tensorflow as tf

    # Eager TensorFlow would raise, and `tf.function` may move the loss to the CPU. XLA makes its
    # own kernels.
    if weights[0].dtype == "float64" and is_on_gpu(labels) and not compiles_with_xla(compile):
        raise Failure("unsupported", "TensorFlow has no GPU kernel for this loss in float64")
    optimiser = tf.keras.optimizers.SGD(RATE)
    optimiser.build(weights)
    loss_of = tf.keras.losses.SparseCategoricalCrossentropy(
        from_logits=True, dtype=weights[0].dtype
    )

    @compile
    def step(labels: Tensor, *texts: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            loss = loss_of(labels, model(*texts))
        optimiser.apply(tape.gradient(loss, weights), weights)
        return loss

    return lambda: step(labels, *texts)


def paddle_step(
    model: Call, weights: Sequence[Tensor], texts: Sequence[Tensor], labels: Tensor, compile: Call
) -> Call:
    import paddle

    optimiser = paddle.optimizer.SGD(RATE, parameters=weights)

    @compile
    def loss_of(labels: Tensor, texts: Sequence[Tensor]) -> Tensor:
        return paddle.nn.functional.cross_entropy(model(*texts), labels)

    def step() -> Tensor:
        loss = loss_of(labels, texts)
        loss.backward()
        optimiser.step()
        optimiser.clear_grad(set_to_zero=False)
        return loss.detach()

    return step


def jax_training(
    model: Call, weights: dict[str, Tensor], texts: Sequence[Tensor], labels: Tensor, compile: Call
) -> Training:
    """Return the step, and a function that returns the current weights.

    JAX keeps no state, so `model` takes the weights as keywords.
    """
    import jax

    def loss_of(weights: dict[str, Tensor], labels: Tensor, *texts: Tensor) -> Tensor:
        log_probabilities = jax.nn.log_softmax(model(*texts, **weights))
        return -jax.numpy.take_along_axis(log_probabilities, labels[:, None], axis=1).mean()

    @compile
    def update(weights: dict[str, Tensor], *batch: Tensor) -> Any:
        loss, gradients = jax.value_and_grad(loss_of)(weights, *batch)
        return loss, {name: weights[name] - RATE * gradients[name] for name in weights}

    def step() -> Tensor:
        loss, updated = update(weights, labels, *texts)
        weights.update(updated)
        return loss

    return step, lambda: weights


def torch_layer(layer: Any, **weights: Tensor) -> Any:
    """Move the layer to the weights' dtype and device, load them into it, and return it."""
    any_weight = next(iter(weights.values()))
    layer.to(any_weight)
    layer.load_state_dict(weights)
    return layer


def keras_layer(layer: Any, shapes: Sequence[Any], *weights: Tensor) -> Any:
    """Build the layer for inputs of these shapes, load the weights into it, and return it."""
    layer.build(*shapes)
    layer.set_weights(weights)
    return layer


def paddle_layer(layer: Any, **weights: Tensor) -> Any:
    """Load the weights into the layer's parameters of the same names, and return the layer."""
    parameters = dict(layer.named_parameters())
    for name, values in weights.items():
        parameters[name].set_value(values.contiguous())
    return layer
