"""A Paddle layer, made ready to serve."""

import inspect
import io
import re
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import paddle

from frameworks._adapter import Unsupported
from frameworks._models.base import Facts, FreeAxes, OnLayer, ServedModel, facts_of_weights
from frameworks._models.calls import ModelCall

OPSET = 17  # the first with LayerNormalization; the exporter raises it if an operation needs more


def _dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("paddle.")


class PaddleModel(ServedModel):
    exporter = ("onnx", "paddle2onnx")

    def prepare(self, model: Any) -> Any:
        if self.dtype in ("float16", "bfloat16") and not self.adapter.settings.on_gpu:
            raise Unsupported("Paddle has no half-precision matmul on the CPU")
        model.eval()
        model.to(device=self.adapter.settings.device)
        if self.dtype:
            model.to(dtype=self.dtype)
        return model

    def compile(self) -> Any:
        return self.adapter.compile_in_pieces(self.model, self.mode)  # as to_static comes

    def cast_input(self, array: Any) -> Any:
        return array.astype(self.dtype) if self.dtype and array.is_floating_point() else array

    def serving(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def without_gradients(*args: Any, **kwargs: Any) -> Any:
            with paddle.no_grad():
                return function(*args, **kwargs)

        return without_gradients

    def facts(self, call: ModelCall) -> Facts:
        weights = [*self.model.parameters(), *self.model.buffers()]
        return facts_of_weights(
            (_dtype_name(weight), int(weight.size) * weight.element_size()) for weight in weights
        )

    def lines(self, call: ModelCall) -> list[str]:
        lines = ["import paddle", "model.eval()"]
        lines += [f"{name} = paddle.to_tensor({name})" for name in call.arrays]
        if self.adapter.settings.on_gpu:
            lines.append('model.to(device="gpu")')
        if self.dtype:
            lines.append(f'model.to(dtype="{self.dtype}")')
            floats = [name for name, array in call.arrays.items() if array.is_floating_point()]
            lines += [f'{name} = {name}.astype("{self.dtype}")' for name in floats]
        if self.mode != "eager":
            lines.append(self.compiling_line())
        return [*lines, "with paddle.no_grad():", f"    output = model({call.text()})"]

    def export(self, call: ModelCall, free_axes: FreeAxes, path: str) -> list[str]:
        import paddle2onnx

        specs = []
        lines = ["import paddle"]
        for name, array in call.arrays.items():
            shape = [None if axis in free_axes[name] else n for axis, n in enumerate(array.shape)]
            dtype = _dtype_name(array)
            specs.append(paddle.static.InputSpec(shape, dtype, name))
            lines.append(f'{name}_spec = paddle.static.InputSpec({shape}, "{dtype}", "{name}")')

        def in_order(args: Any, kwargs: Any) -> list[Any]:
            """Return the arguments by position, which is how the exporter takes them."""
            bound = inspect.signature(self.model.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            return list(bound.args)

        # These are the two steps of paddle.onnx.export, which would hide the errors of both.
        with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
            paddle.jit.save(self.model, f"{folder}/model", in_order(*call.arrange(specs)))
            printed = io.StringIO()
            try:
                with redirect_stdout(printed):
                    paddle2onnx.export(
                        f"{folder}/model.json", f"{folder}/model.pdiparams", path, OPSET
                    )
            except Exception as error:  # it prints its reason, and then raises something else
                reasons = re.findall(r"\[ERROR\]\s*([^\x1b\n]+)", printed.getvalue())
                raise RuntimeError(reasons[0] if reasons else error) from error
        spec_list = in_order(*call.as_code("{}_spec"))
        return [
            *lines,
            "model.eval()",
            f"paddle.onnx.export(model, {Path(path).stem!r}, {spec_list!r}, {OPSET})",
        ]

    def watch_layers(self, call: ModelCall, on_layer: OnLayer) -> None:
        def report(name: str, layer: Any, inputs: Any, output: Any) -> None:
            on_layer(f"{name} ({type(layer).__name__})", inputs, output)

        with ExitStack() as hooks:
            for name, layer in self.model.named_sublayers():
                hooks.callback(layer.register_forward_post_hook(partial(report, name)).remove)
            self.bind(call, compiled=False)()
