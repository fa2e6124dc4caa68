"""The requests about models: describing a file, exporting, converting and looking inside.

A *model* is a user's neural network, as an object of its framework or as an .onnx file. See
`messages.py` for how requests work.
"""

from collections.abc import Sequence

from harness.wire.arrays import Stored
from harness.wire.messages import CellRequest, Message, Operands, Request
from harness.wire.tasks import Task


class FileInput(Message):
    """One input of an .onnx file. The fields are those of `Input` in the adapters' `onnx_files`."""

    name: str
    dtype: str
    axes: list[int | str]
    table_rows: int | None


class ModelFile(Message):
    """What an .onnx file takes and holds."""

    inputs: list[FileInput]
    files: list[str]
    """Its own path, followed by those of its external weights."""
    dtype: str
    """The dtype of most of its floating-point weights."""
    is_quantised: bool


class DescribeModelFile(Request[ModelFile]):
    """Read an .onnx file without its external weights."""

    path: str


class Written(Message):
    """An .onnx file that has been made."""

    files: list[str]
    """Its own path, followed by those of its external weights."""
    seconds: float
    lines: list[str]
    """The source code with which a user makes the same file."""
    versions: dict[str, str]
    """The version of each package that made it."""


class ExportModel(Request[Written]):
    """Write a model to an .onnx file with its framework's exporter, tracing it on the operands."""

    task: Task
    operands: Operands
    free_axes: Sequence[Sequence[int]]
    """For each array among the operands, the axes whose lengths the file must leave open."""
    path: str


class ConvertModel(Request[Written]):
    """Write a copy of an .onnx file in a lower precision: "int8" or "float16"."""

    source: str
    path: str
    precision: str


class ServingFacts(Message):
    """What really runs in a model's cell."""

    dtypes: list[str]
    weight_bytes: int | None
    versions: dict[str, str]
    load_s: float
    lines: list[str]
    """The source code with which a user serves the model in the same way."""
    notes: list[str]


class DescribeServing(CellRequest[ServingFacts]):
    """Report what runs in an open cell of a model."""


class Layer(Message):
    """One layer of a model, as a call went through it."""

    name: str
    outputs: list[int]
    """The rows of `Layers.samples` that describe its outputs."""
    takes: list[int]
    """The positions of the earlier layers whose outputs it was given."""


class Layers(Message):
    """The layers of a model in the order in which they finished, with samples of their outputs."""

    layers: list[Layer]
    sizes: list[int]
    """For each row of `samples`, the number of elements in the output that it is from."""
    samples: Stored
    """Values at evenly spaced places. Outputs of the same size are sampled at the same places."""


class WatchLayers(Request[Layers]):
    """Make one untimed call of a model, and sample the output of each of its layers."""

    task: Task
    operands: Operands
    stem: str
