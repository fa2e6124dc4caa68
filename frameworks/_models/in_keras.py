"""A Keras model or layer on TensorFlow, made ready to serve."""

import inspect
import math
import pickle
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from frameworks._models.base import Facts, FreeAxes, OnLayer, ServedModel, facts_of_weights
from frameworks._models.calls import ModelCall, named_arrays


class _WithFlatArrays(keras.Model):  # type: ignore[misc]
    """A model that takes a list of arrays and returns a list, as an .onnx file does."""

    def __init__(self, model: Any, call: ModelCall) -> None:
        super().__init__(name="exported", autocast=False)
        self.model = model
        self.arrange = call.arrange

    def call(self, arrays: list[Any]) -> list[Any]:
        args, kwargs = self.arrange(arrays)
        return list(named_arrays(self.model(*args, **{**kwargs, "training": False})).values())


def _with_dtype(config: Any, dtype: str) -> Any:
    """Return a model's configuration with this dtype in each of its layers' dtype policies."""
    if isinstance(config, list):
        return [_with_dtype(member, dtype) for member in config]
    if not isinstance(config, dict):
        return config
    if config.get("class_name") == "DTypePolicy":
        return {**config, "config": {"name": dtype}}
    return {key: _with_dtype(member, dtype) for key, member in config.items()}


def unpickle(classes: list[type], pickled: bytes) -> Any:
    """Load a model whose layers may be of classes that were never registered with Keras."""
    with keras.saving.custom_object_scope({cls.__name__: cls for cls in classes}):
        return pickle.loads(pickled)


class KerasModel(ServedModel):
    exporter = ("onnx", "tf2onnx")

    def prepare(self, model: Any) -> Any:
        if not self.dtype:
            return model
        # A Keras variable cannot change its dtype, so the model is built again.
        classes = {type(layer).__name__: type(layer) for layer in model._flatten_layers()}
        config = _with_dtype(keras.saving.serialize_keras_object(model), self.dtype)
        usual_policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.dtype)  # for layers that a constructor makes
        try:
            cast = keras.saving.deserialize_keras_object(config, classes, safe_mode=False)
        finally:
            keras.config.set_dtype_policy(usual_policy)
        cast.set_weights(model.get_weights())
        return cast

    def cast_input(self, array: Any) -> Any:
        return tf.cast(array, self.dtype) if self.dtype and array.dtype.is_floating else array

    def serving(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return partial(function, training=False)

    def facts(self, call: ModelCall) -> Facts:
        return facts_of_weights(
            (weight.dtype, math.prod(weight.shape) * tf.as_dtype(weight.dtype).size)
            for weight in self.model.weights
        )

    def lines(self, call: ModelCall) -> list[str]:
        lines = ["import keras, tensorflow as tf"]
        if self.dtype:
            lines += [
                "weights = model.get_weights()",
                f'keras.config.set_dtype_policy("{self.dtype}")',
                "model = build_model()  # your own code, which makes the layers again",
                "model.set_weights(weights)",
            ]
        if self.mode != "eager":
            lines.append(self.compiling_line())
        return [*lines, f"output = model({call.text()}, training=False)"]

    def export(self, call: ModelCall, free_axes: FreeAxes, path: str) -> list[str]:
        specs = []
        lines = ["import tensorflow as tf"]
        for name, array in call.arrays.items():
            shape = [None if axis in free_axes[name] else n for axis, n in enumerate(array.shape)]
            specs.append(tf.TensorSpec(shape, array.dtype, name))
            lines.append(f'{name}_spec = tf.TensorSpec({shape}, "{array.dtype.name}", "{name}")')
        flat = _WithFlatArrays(self.model, call)
        flat(list(call.arrays.values()))  # Keras exports only a model that has been called
        flat.export(path, format="onnx", input_signature=[specs], verbose=False)
        args, kwargs = call.as_code("{}_spec")
        in_order = inspect.signature(self.model.call).bind(*args, **kwargs).args
        signature = f"input_signature={list(in_order)!r}"
        return [*lines, f'model.export({Path(path).name!r}, format="onnx", {signature})']

    def watch_layers(self, call: ModelCall, on_layer: OnLayer) -> None:
        def call_and_report(layer: Any, usual_call: Any, *args: Any, **kwargs: Any) -> Any:
            output = usual_call(*args, **kwargs)
            on_layer(f"{layer.name} ({type(layer).__name__})", args, output)
            return output

        with ExitStack() as restoring:  # Keras has no hooks
            for layer in self.model._flatten_layers(include_self=False):
                restoring.callback(setattr, layer, "call", layer.call)
                layer.call = partial(call_and_report, layer, layer.call)
            self.bind(call, compiled=False)()
