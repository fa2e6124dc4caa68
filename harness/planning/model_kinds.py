"""Telling which of the things that a user gave are models, and describing each.

A *model* is an object of a framework, such as a PyTorch module, or the path of an .onnx file. The
parent imports no framework. So it knows an object by the names of its base classes, and has a
helper process read a file.
"""

import copy
import hashlib
import math
import os
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from harness.model.dtypes import DTYPES
from harness.model.results import InputFile
from harness.planning.cases import MODEL_FILE
from harness.wire.errors import Failure, InputError
from harness.wire.models import DescribeModelFile, ModelFile
from harness.wire.paths import without_home
from harness.wire.pickles import WithClasses
from harness.workloads.base import Ask
from harness.workloads.models import Model
from harness.workloads.sending import Outbox, SentFunction

MODEL_CLASSES = Path(__file__).parents[2] / "frameworks" / "model_classes.toml"


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(MODEL_CLASSES.read_text("utf-8"))


def file_adapter() -> str:
    """Return the name of the adapter that runs .onnx files."""
    return _tables()["adapters"][MODEL_FILE]


def is_model_file(value: Any) -> bool:
    return isinstance(value, (str, os.PathLike)) and str(value).lower().endswith(MODEL_FILE)


def adapter_of_object(value: Any) -> str | None:
    """Return the name of the adapter that serves an object, or None if it is no model."""
    for cls in type(value).__mro__:
        package = str(cls.__module__).partition(".")[0]
        if adapter := _tables()["adapters"].get(f"{package}.{cls.__name__}"):
            return adapter
    return None


def is_model(value: Any) -> bool:
    return is_model_file(value) or adapter_of_object(value) is not None


def object_model(name: str | None, model: Any, outbox: Outbox) -> Model:
    """Pickle a framework's model into the outbox, and return its description."""
    adapter = adapter_of_object(model)
    assert adapter
    weights = list(model.parameters() if hasattr(model, "parameters") else model.weights)
    elements: Counter[str] = Counter()
    for weight in weights:
        dtype = str(weight.dtype).rpartition(".")[2]  # from "torch.float32", or from "float32"
        if dtype in DTYPES:
            elements[dtype] += math.prod(weight.shape)
    # A Keras model has no `to`, and its pickle names no device.
    if hasattr(model, "to") and any(_is_on_gpu(weight) for weight in weights):
        model = copy.deepcopy(model).to("cpu")  # a worker on the CPU could not unpickle it
    to_send = model
    if unpickler := _tables()["unpicklers"].get(adapter):
        to_send = WithClasses(model, unpickler, [type(part) for part in model._flatten_layers()])
    return Model(
        name,
        adapter,
        dtype=elements.most_common(1)[0][0] if elements else "float32",
        weight_bytes=sum(DTYPES[key].storage.itemsize * n for key, n in elements.items()),
        identity=f"{name} {type(model).__name__} {elements.total()}",
        sent=SentFunction(outbox, name or "that is your model", to_send),
    )


def _is_on_gpu(weight: Any) -> bool:
    where = str(getattr(weight, "device", None) or getattr(weight, "place", "")).lower()
    return any(word in where for word in ("cuda", "gpu", "mps"))


def file_model(name: str, typed_path: str, ask: Ask) -> tuple[Model, ModelFile]:
    """Return the description of an .onnx file, and what the helper process behind `ask` read."""
    path = Path(typed_path).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"there is no model file {typed_path}")
    try:
        described: ModelFile = ask(DescribeModelFile(str(path)))
    except Failure as failure:
        cause = "" if failure.status == "unavailable" else "it cannot be read as an ONNX model: "
        raise InputError(f"{typed_path}: {cause}{failure.reason}") from None

    digest = hashlib.sha256()
    for file in map(Path, described.files):
        if not file.is_file():
            raise InputError(
                f"{typed_path}: its weights are in {file.name}, which is not beside it"
            )
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    model = Model(
        name,
        file_adapter(),
        described.dtype,
        weight_bytes=sum(map(os.path.getsize, described.files)),
        identity=name,
        path=str(path),
        typed_path=without_home(typed_path),
        file=InputFile(name=f"{name}{MODEL_FILE}", sha256=digest.hexdigest()),
        is_quantised=described.is_quantised,
    )
    return model, described


def names_of_files(paths: list[str]) -> list[str]:
    """Return each file's name without its ending, with its folder's in front if two are alike."""
    stems = [Path(path).stem for path in paths]
    names = []
    for path, stem in zip(paths, stems, strict=True):
        folder = Path(path).absolute().parent.name
        names.append(f"{folder}/{stem}" if stems.count(stem) > 1 else stem)
    return names
