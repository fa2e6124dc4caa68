"""A PyTorch module, made ready to serve."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch

from frameworks._models.base import Facts, FreeAxes, OnLayer, ServedModel, facts_of_weights
from frameworks._models.calls import ModelCall, is_array, leaves, named_arrays


class _WithFlatArrays(torch.nn.Module):  # type: ignore[misc]
    """A model that takes its arrays in a row and returns them in a row, as an .onnx file does."""

    def __init__(self, model: Any, call: ModelCall) -> None:
        super().__init__()
        self.model = model
        self.arrange = call.arrange

    def forward(self, *arrays: Any) -> tuple[Any, ...]:
        args, kwargs = self.arrange(arrays)
        return tuple(named_arrays(self.model(*args, **kwargs)).values())


class TorchModel(ServedModel):
    exporter = ("onnx", "onnxscript")

    def prepare(self, model: Any) -> Any:
        model = model.eval().to(self.adapter.device)
        return model.to(getattr(torch, self.dtype)) if self.dtype else model

    def compile(self) -> Any:
        return self.adapter.compile_in_pieces(self.model, self.mode)  # as torch.compile comes

    def cast_input(self, array: Any) -> Any:
        if self.dtype and array.is_floating_point():
            return array.to(getattr(torch, self.dtype))
        return array

    def serving(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def without_gradients(*args: Any, **kwargs: Any) -> Any:
            with torch.inference_mode():
                return function(*args, **kwargs)

        return without_gradients

    def facts(self, call: ModelCall) -> Facts:
        weights = [*self.model.parameters(), *self.model.buffers()]
        return facts_of_weights(
            (str(weight.dtype).removeprefix("torch."), weight.nbytes) for weight in weights
        )

    def lines(self, call: ModelCall) -> list[str]:
        device = f'.to("{self.adapter.device}")' if self.adapter.settings.on_gpu else ""
        cast = f".to(torch.{self.dtype})" if self.dtype else ""
        lines = ["import torch", f"model = model.eval(){device}{cast}"]
        if self.mode != "eager":
            lines.append(self.compiling_line())
        for name, array in call.arrays.items():
            change = device + (cast if array.is_floating_point() else "")
            lines.append(f"{name} = torch.as_tensor({name}){change}")
        return [*lines, "with torch.inference_mode():", f"    output = model({call.text()})"]

    def export(self, call: ModelCall, free_axes: FreeAxes, path: str) -> list[str]:
        result = self.bind(call)()
        arrays = [self.cast_input(array) for array in call.arrays.values()]
        open_axes = {name: _axes_to_open(call.arrays[name], free_axes[name]) for name in free_axes}
        shapes = [dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in open_axes.values()]
        output_names = [_output_name(name, call) for name in named_arrays(result)]
        with torch.no_grad():
            torch.onnx.export(
                _WithFlatArrays(self.model, call).eval(),
                tuple(arrays),
                path,
                input_names=list(call.arrays),
                output_names=output_names,
                dynamic_shapes=(tuple(shapes),),
                dynamo=True,
                verbose=False,
            )
        return _export_lines(call, open_axes, result, Path(path).name)

    def watch_layers(self, call: ModelCall, on_layer: OnLayer) -> None:
        def report(name: str, layer: Any, inputs: Any, output: Any) -> None:
            on_layer(f"{name} ({type(layer).__name__})", inputs, output)

        with ExitStack() as hooks:
            for name, layer in self.model.named_modules():
                if name:  # the first is the model itself
                    hooks.enter_context(layer.register_forward_hook(partial(report, name)))
            self.bind(call, compiled=False)()


def _output_name(name: str, call: ModelCall) -> str:
    """Return the name of an output in an exported file, which cannot be empty, or an input's."""
    is_usable = name and not name[0].isdigit() and name not in call.arrays
    return name if is_usable else f"output_{name}".rstrip("_")


def _axes_to_open(array: Any, free_axes: Sequence[int]) -> list[int]:
    """Return the axes to leave open, if the model allows it.

    Integers are usually tokens, and a file should take texts of any length. The exporter still
    fixes an axis whose length the model depends on.
    """
    return list(free_axes) if array.is_floating_point() else list(range(array.ndim))


def _export_lines(call: ModelCall, open_axes: FreeAxes, result: Any, file: str) -> list[str]:
    """Return the source code with which a user exports `model` to a file of this name."""
    lines = ["import torch", *(f"{name} = torch.as_tensor({name})" for name in call.arrays)]
    if not all(is_array(leaf) for _, leaf in leaves(result)):
        places = [place for place, leaf in leaves(result) if is_array(leaf)]
        kept = ["output" + "".join(f"[{key!r}]" for key in place) for place in places]
        hook = f"lambda module, inputs, output: [{', '.join(kept)}]"
        lines.append(f"model.register_forward_hook({hook})  # a file can return only arrays")
    args, kwargs = call.as_code()
    lines += [
        f"args, kwargs = {args!r}, {kwargs!r}",
        "shapes = torch.export.ShapesCollection()",
    ]
    for name, axes in open_axes.items():
        lines.append(f"shapes[{name}] = dict.fromkeys({list(axes)}, torch.export.Dim.AUTO)")
    return [
        *lines,
        f"torch.onnx.export(model.eval(), args, {file!r}, kwargs=kwargs, "
        f"input_names={list(call.arrays)},",
        "                  dynamic_shapes=shapes.dynamic_shapes(model, args, kwargs))",
    ]
