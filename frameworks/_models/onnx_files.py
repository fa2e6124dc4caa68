"""Reading what an .onnx file takes and holds, and converting one to a lower precision.

A file's *initializers* are its weights. They may lie in further files beside it, called *external
data*. An input's axis is *free* if the file leaves its length open.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

LARGEST_FILE = 2**31 - 2**26  # a protobuf holds under 2 GiB, so larger weights must be external
# These operations pass their first input's values on, so they lead to the table that it indexes.
PASSING_ON = {"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
FLOAT_TYPES = {
    onnx.TensorProto.DOUBLE: "float64",
    onnx.TensorProto.FLOAT: "float32",
    onnx.TensorProto.FLOAT16: "float16",
    onnx.TensorProto.BFLOAT16: "bfloat16",
}


@dataclass(frozen=True)
class Input:
    """One input of a file."""

    name: str
    dtype: str
    """NumPy's name for its type."""
    axes: list[int | str]
    """Each axis's length, or if that is free, its name, which may be empty."""
    table_rows: int | None
    """If its values index a table, as tokens do, the table's rows. Otherwise None."""


def read_graph(path: str) -> Any:
    """Return a file's model without its external data."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    if not model.graph.output:
        raise ValueError("it holds no graph")
    return model


def _tensors(graph: Any) -> Iterator[Any]:
    """Yield a graph's initializers and constants, and those of the graphs inside it."""
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t
            if attribute.HasField("g"):
                yield from _tensors(attribute.g)


def files_of(path: str, model: Any) -> list[Path]:
    """Return the model's own file, followed by those of its external data."""
    names = []
    for tensor in _tensors(model.graph):
        names += [entry.value for entry in tensor.external_data if entry.key == "location"]
    return [Path(path), *(Path(path).parent / name for name in dict.fromkeys(names))]


def float_dtype(model: Any) -> str:
    """Return the dtype of most of a model's floating-point weights, or else float32."""
    counts: Counter[str] = Counter()
    for tensor in _tensors(model.graph):
        if tensor.data_type in FLOAT_TYPES:
            counts[FLOAT_TYPES[tensor.data_type]] += math.prod(tensor.dims)
    return counts.most_common(1)[0][0] if counts else "float32"


def is_quantised(model: Any) -> bool:
    """Return whether a model already computes with quantised weights."""
    signs = ("Quantize", "QLinear", "Integer", "NBits")
    return any(sign in node.op_type for node in model.graph.node for sign in signs)


def inputs_of(model: Any) -> list[Input]:
    """Return the inputs that a call must give. Old files list their weights as inputs too."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    inputs = []
    for value in model.graph.input:
        if value.name in weights:
            continue
        if not value.type.HasField("tensor_type"):
            raise ValueError(f"its input {value.name} is not an array")
        tensor = value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
        axes = [
            axis.dim_value if axis.dim_value > 0 else axis.dim_param for axis in tensor.shape.dim
        ]
        inputs.append(Input(value.name, dtype, axes, _table_rows(model.graph, weights, value.name)))
    return inputs


def _table_rows(graph: Any, weights: dict[str, Any], input_name: str) -> int | None:
    """Return the rows of the smallest table of weights that an input indexes, if there is one."""
    holders = {input_name}  # the values that hold the input's numbers
    rows = []
    for node in graph.node:  # each comes after those that feed it
        if node.op_type in PASSING_ON and node.input[0] in holders:
            holders.add(node.output[0])
        elif node.op_type == "Gather" and node.input[1] in holders and node.input[0] in weights:
            rows.append(weights[node.input[0]].dims[0])
    return min(rows, default=None)


def convert(source: str, target: str, precision: str) -> list[str]:
    """Write a copy of a file in "int8" or "float16", with ONNX Runtime's own tools.

    Return the source code that does the same.
    """
    size = sum(file.stat().st_size for file in files_of(source, read_graph(source)))
    is_large = size > LARGEST_FILE
    old, new = Path(source).name, Path(target).name
    if precision == "int8":
        from onnxruntime.quantization import quantize_dynamic

        # Given a path, the quantiser would write a temporary file beside the user's.
        model = onnx.load(source, format="protobuf")
        del model.graph.value_info[:]  # it transposes weights, and then trips on their old shapes
        # One scale for each channel kept a cosine of 0.984 in all-MiniLM-L6-v2, against 0.944.
        quantize_dynamic(model, target, per_channel=True, use_external_data_format=is_large)
        large = ", use_external_data_format=True" if is_large else ""
        return [
            "import onnx",
            "from onnxruntime.quantization import quantize_dynamic",
            f"graph = onnx.load({old!r})",
            "del graph.graph.value_info[:]",
            f"quantize_dynamic(graph, {new!r}, per_channel=True{large})",
        ]
    from onnxruntime.transformers.float16 import convert_float_to_float16

    half = convert_float_to_float16(onnx.load(source, format="protobuf"), keep_io_types=True)
    onnx.save(half, target, save_as_external_data=is_large, location=f"{new}.data")
    return [
        "import onnx",
        "from onnxruntime.transformers.float16 import convert_float_to_float16",
        f"onnx.save(convert_float_to_float16(onnx.load({old!r}), keep_io_types=True), {new!r})",
    ]
