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
from harness.planning.cases import names_model_files, workload_files
from harness.wire.errors import InputError
from harness.workloads.base import Case


def read_data(
    settings: Settings, sources: Sequence[Any], announce: Callable[[str], None]
) -> list[Matrix]:
    """Read the matrices of --data, each from a path or an array.

    `sources` has the paths or arrays, and `settings.data` their names. `announce` is called with
    each line of a preview, so that the user sees how they were read.
    """
    if not sources:
        if settings.reading:  # the options that say how to parse the data
            option = next(iter(settings.reading))
            raise InputError(f"--{option} says how to read --data: give one")
        return []
    from harness.data.read import from_array, read_matrix  # slow: it imports pandas

    options = _read_options(settings)
    # A workload file or a model may take arrays of any rank, and integers such as token ids.
    for_workload_file = bool(workload_files(settings)) or names_model_files(settings.cases)
    matrices = []
    for source, name in zip(sources, settings.data, strict=True):
        if isinstance(source, (str, os.PathLike)):
            matrix = read_matrix(Path(os.path.expanduser(source)), options, for_workload_file)
        else:  # the settings name an array in angle brackets
            matrix = from_array(source, name.strip("<>"), options, for_workload_file)
        matrices.append(matrix)
    for matrix in matrices:
        stays_integer = for_workload_file and matrix.integers is not None
        if not stays_integer:
            _require_fits_dtypes(matrix, settings)
    for matrix in matrices:
        _show_preview(matrix, announce)
    return matrices


def read_queries(settings: Settings, source: Any, announce: Callable[[str], None]) -> Matrix | None:
    """Read the matrix of --queries as `read_data` would. Returns None if `source` is None."""
    if source is None:
        return None
    if not settings.data:
        raise InputError("--queries needs --data, the rows to search among")
    from harness.data.read import from_array, read_matrix  # slow: it imports pandas

    options = _read_options(settings)
    if isinstance(source, (str, os.PathLike)):
        matrix = read_matrix(Path(os.path.expanduser(source)), options, queries=True)
    else:
        matrix = from_array(source, "queries", options)
    _require_fits_dtypes(matrix, settings)
    _show_preview(matrix, announce)
    return matrix


def _read_options(settings: Settings) -> ReadOptions:
    reading: dict[str, Any] = settings.reading
    return ReadOptions(**reading)


def _require_fits_dtypes(matrix: Matrix, settings: Settings) -> None:
    """Raise InputError if the matrix has a value too large for one of the run's dtypes."""
    for dtype in settings.dtypes:
        matrix.require_fits(dtype, DTYPES[dtype].largest)


def _show_preview(matrix: Matrix, announce: Callable[[str], None]) -> None:
    """Announce the matrix's name and summary, and then its first few values."""
    for line in (f"{matrix.name}: {matrix.summary}", *matrix.corner()):
        announce(line)


def describe_inputs(data: Sequence[Matrix], cases: Sequence[Case]) -> list[InputFile]:
    """Return the names, shapes and hashes of a run's inputs, and none of their contents."""
    inputs = []
    for matrix in data:
        shape = list(matrix.shape or matrix.values.shape)
        inputs.append(
            InputFile(name=matrix.name, sha256=matrix.sha256, shape=shape, summary=matrix.summary)
        )
    for workload in dict.fromkeys(case.workload for case in cases):
        inputs += [file for file in workload.input_files() if file not in inputs]
    return inputs


def save_labels(data: Sequence[Matrix], folder: Path) -> None:
    """Save the first matrix's row labels, if it has any, which are those of the output's rows.

    They are written to row_labels.json in `folder`: JSON, since a label may hold any character.
    """
    if data and data[0].row_labels is not None:
        labels = json.dumps(list(data[0].row_labels), ensure_ascii=False, indent=0)
        folder.mkdir(exist_ok=True)
        write_atomically(folder / "row_labels.json", labels + "\n")
