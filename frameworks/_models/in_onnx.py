"""An .onnx file, loaded in ONNX Runtime. Its `model` is an InferenceSession."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from frameworks._adapter import Unsupported
from frameworks._models.base import Facts, OnLayer, ServedModel
from frameworks._models.calls import ModelCall

# ONNX Runtime's names for the types that NumPy calls otherwise.
NUMPY_NAMES = {"float": "float32", "double": "float64"}
# An operation whose name holds one of these does the bulk of a model's arithmetic.
PRODUCTS = ("MatMul", "Gemm", "Conv", "Attention", "LSTM", "GRU", "Einsum")
# A GPU's provider leaves these to the CPU on purpose when they work on shapes, which are integers.
INTEGER_TYPES = {"int32", "int64", "bool"}
# A timed call on a GPU copies nothing, which a plain `session.run` would.
ON_GPU_LINES = """\
binding = session.io_binding()
for name, array in feeds.items():
    binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda"))
for value in session.get_outputs():
    binding.bind_output(value.name, "cuda")
session.run_with_iobinding(binding)
output = binding.get_outputs()"""


def _dtype_of(value: Any) -> str:
    """Return NumPy's name for the type of a session's input, which reads as "tensor(float)"."""
    name = value.type.removeprefix("tensor(").removesuffix(")")
    return str(NUMPY_NAMES.get(name, name))


class OnnxModel(ServedModel):
    def prepare(self, model: str) -> Any:
        self.path = model
        return self.adapter.new_session(model, allows_cpu=True)

    def compile(self) -> Any:
        raise Unsupported("ONNX Runtime always optimises its graph, and has no other mode")

    def _array_names(self, call: ModelCall) -> dict[str, str]:
        """Return, for each input of the file, the name of the call's array that feeds it."""
        wanted = [value.name for value in self.model.get_inputs()]
        given = list(call.arrays)
        if set(wanted) <= set(given):
            return {name: name for name in wanted}
        is_in_order = not call.by_name or len(given) == 1
        if is_in_order and len(wanted) == len(given):
            return dict(zip(wanted, given, strict=True))
        raise ValueError(f"the file takes {', '.join(wanted)}, and was given {', '.join(given)}")

    def _feeds(self, call: ModelCall) -> dict[str, Any]:
        """Return the call's arrays by the file's names for them, in the dtypes that it takes."""
        names = self._array_names(call)
        feeds = {}
        for value in self.model.get_inputs():
            array = call.arrays[names[value.name]]
            host = self.adapter.to_host(array)
            _require_shape(value, host.shape)
            if host.dtype.name != _dtype_of(value):
                array = self.adapter.to_device(_cast(host, value))
            feeds[value.name] = array
        return feeds

    def bind(self, call: ModelCall, compiled: bool = True) -> Callable[[], Any]:
        return self.adapter.bound_run(self.model, self._feeds(call))  # type: ignore[no-any-return]

    def outputs(self, result: Any) -> dict[str, Any]:
        names = [value.name for value in self.model.get_outputs()]
        pairs = zip(names, result, strict=True)
        return {name: array for name, array in pairs if not isinstance(array, (list, dict))}

    def facts(self, call: ModelCall) -> Facts:
        """Profile one call, since a runtime may compute in another dtype than its file's."""
        from frameworks._models import onnx_files

        microseconds: Counter[str] = Counter()  # the time of the products, by their dtype
        on_cpu = set()
        for event in self._profile(call):
            details = event["args"]
            types = [next(iter(shape)) for shape in details.get("input_type_shape", [])]
            if any(word in details["op_name"] for word in PRODUCTS):
                is_int8 = "int8" in types or "uint8" in types
                dtype = "int8" if is_int8 else NUMPY_NAMES.get(types[0], types[0])
                microseconds[dtype] += event["dur"]
            if details["provider"] == "CPUExecutionProvider" and set(types) - INTEGER_TYPES:
                on_cpu.add(details["op_name"])
        files = onnx_files.files_of(self.path, onnx_files.read_graph(self.path))
        facts = Facts(
            [dtype for dtype, _ in microseconds.most_common()],
            sum(file.stat().st_size for file in files),
        )
        if on_cpu and self.adapter.settings.on_gpu:
            facts.notes.append(f"it runs these operations on the CPU: {', '.join(sorted(on_cpu))}")
        return facts

    def _profile(self, call: ModelCall) -> list[Any]:
        """Return the profiler's record of each operation in one call."""
        with tempfile.TemporaryDirectory() as folder:
            prefix = str(Path(folder, "profile"))
            session = self.adapter.new_session(self.path, allows_cpu=True, profile_to=prefix)
            self.adapter.bound_run(session, self._feeds(call))()
            events = json.loads(Path(session.end_profiling()).read_bytes())
        return [event for event in events if "provider" in event.get("args", {})]

    def lines(self, call: ModelCall) -> list[str]:
        dtypes = {value.name: _dtype_of(value) for value in self.model.get_inputs()}
        feeds = [
            f"{input_name!r}: np.asarray({array_name}, {dtypes[input_name]!r})"
            for input_name, array_name in self._array_names(call).items()
        ]
        file, providers = Path(self.path).name, self.adapter.providers()
        lines = [
            "import numpy as np, onnxruntime",
            "options = onnxruntime.SessionOptions()",
            f"options.intra_op_num_threads = {self.adapter.settings.threads}",
            f"session = onnxruntime.InferenceSession({file!r}, options, {providers})",
            f"feeds = {{{', '.join(feeds)}}}",
        ]
        if not self.adapter.settings.on_gpu:
            return [*lines, "output = session.run(None, feeds)"]
        return lines + ON_GPU_LINES.splitlines()

    def watch_layers(self, call: ModelCall, on_layer: OnLayer) -> None:
        """Report each node, by running a copy of the graph that returns all their outputs."""
        import onnx

        from frameworks._models import onnx_files

        model = onnx_files.read_graph(self.path)
        nodes = [node for node in model.graph.node if node.op_type != "Constant"]
        returned = {value.name for value in model.graph.output}
        for node in nodes:
            added = [name for name in node.output if name and name not in returned]
            model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in added)
        session = self.adapter.new_session(
            model.SerializeToString(), allows_cpu=True, data_folder=str(Path(self.path).parent)
        )
        hosts = {name: self.adapter.to_host(array) for name, array in self._feeds(call).items()}
        names = [value.name for value in session.get_outputs()]
        values = hosts | dict(zip(names, session.run(None, hosts), strict=True))
        for node in nodes:
            inputs = [values.get(name) for name in node.input]
            outputs = [values.get(name) for name in node.output]
            on_layer(f"{node.name or node.output[0]} ({node.op_type})", inputs, outputs)


def _cast(array: Any, value: Any) -> Any:
    """Return an array in the dtype of a session's input. Only floats may be rounded."""
    cast = array.astype(_dtype_of(value))
    if cast.dtype.kind != "f" and not (cast == array).all():
        raise ValueError(
            f"its input {value.name} takes {cast.dtype}, which cannot hold the {array.dtype} "
            "values that it was given"
        )
    return cast


def _require_shape(value: Any, shape: tuple[int, ...]) -> None:
    """Raise Unsupported if the file has fixed one of an input's axes at another length."""
    if len(value.shape) != len(shape):
        return  # the session will say so, unless the file gives no shape
    for axis, (wanted, length) in enumerate(zip(value.shape, shape, strict=True)):
        if isinstance(wanted, int) and 0 < wanted != length:
            raise Unsupported(
                f"the file fixes axis {axis} of {value.name} at {wanted}, where this has {length}"
            )
