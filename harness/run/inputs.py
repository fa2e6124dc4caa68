"""The user's own inputs: data files, arrays passed from Python, and workload files."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.data.matrix import Matrix
from harness.data.options import ReadOptions
from harness.model.dtypes import DTYPES
from harness.model.results import InputFile, Settings
from harness.model.storage import write_atomically
from harness.planning.cases import workload_files
from harness.wire.errors import InputError
from harness.workloads.base import Case


def read_data(
    settings: Settings, sources: Sequence[Any], announce: Callable[[str], None]
) -> list[Matrix]:
    if not sources:
        if settings.reading:
            raise InputError(f"--{next(iter(settings.reading))} says how to read --data: give one")
        return []
    from harness.data.read import from_array, read_matrix  # slow: it imports pandas

    reading: dict[str, Any] = settings.reading
    options = ReadOptions(**reading)
    any_rank = bool(workload_files(settings))
    matrices = [
        read_matrix(Path(os.path.expanduser(source)), options, any_rank)
        if isinstance(source, (str, os.PathLike))
        else from_array(source, name.strip("<>"), options, any_rank)
        for source, name in zip(sources, settings.data, strict=True)
    ]
    # A workload file may keep integers, such as token ids, as they are.
    for matrix in (each for each in matrices if each.integers is None or not any_rank):
        for dtype in settings.dtypes:
            matrix.require_fits(dtype, DTYPES[dtype].largest)
    for matrix in matrices:
        _show(matrix, announce)
    return matrices


def _show(matrix: Matrix, announce: Callable[[str], None]) -> None:
    for line in (f"{matrix.name}: {matrix.summary}", *matrix.corner()):
        announce(line)


def read_queries(settings: Settings, source: Any, announce: Callable[[str], None]) -> Matrix | None:
    """They are read with the options of --data."""
    if source is None:
        return None
    if not settings.data:
        raise InputError("--queries needs --data, the rows to search among")
    from harness.data.read import from_array, read_matrix

    reading: dict[str, Any] = settings.reading
    if isinstance(source, (str, os.PathLike)):
        matrix = read_matrix(Path(os.path.expanduser(source)), ReadOptions(**reading), queries=True)
    else:
        matrix = from_array(source, "queries", ReadOptions(**reading))
    for dtype in settings.dtypes:
        matrix.require_fits(dtype, DTYPES[dtype].largest)
    _show(matrix, announce)
    return matrix


def describe_inputs(data: Sequence[Matrix], cases: Sequence[Case]) -> list[InputFile]:
    """Names, shapes and hashes, and none of the contents."""
    described = []
    for matrix in data:
        shape = list(matrix.shape or matrix.values.shape)
        described.append(
            InputFile(name=matrix.name, sha256=matrix.sha256, shape=shape, summary=matrix.summary)
        )
    for workload in dict.fromkeys(case.workload for case in cases):
        described += [file for file in workload.input_files() if file not in described]
    return described


def save_labels(data: Sequence[Matrix], folder: Path) -> None:
    """The labels of the output's rows, as a JSON list: a label may hold any character."""
    if data and data[0].row_labels is not None:
        labels = json.dumps(list(data[0].row_labels), ensure_ascii=False, indent=0)
        folder.mkdir(exist_ok=True)
        write_atomically(folder / "row_labels.json", labels + "\n")
