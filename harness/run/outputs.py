"""What becomes of a case's outputs: they are compared with each other, and saved if asked.

A *cell* is one implementation run on one *case*, which is a workload at one shape. `cell.judged`
holds its outputs for each input on which it was checked. `judged[0]` is for the timed input, and
that is the one used here. `cell.remote` has the cell's identity and its case's checks.
"""

import re
import shutil
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from harness.agreement.outcome import finite_max
from harness.agreement.sketch import sketch_outputs
from harness.model.results import Distance, Sketch
from harness.run.cell import Measurement
from harness.run.file_names import safe_file_name
from harness.wire.arrays import AS_RETURNED, CHANGED, IS_SIMPLE, SEPARATOR, Stored, blocks

# These entries of a cell's outputs are there for the checks, and are not saved.
BOOKKEEPING_NAMES = (AS_RETURNED, CHANGED, IS_SIMPLE)


def distances(cells: Sequence[Measurement]) -> list[Distance]:
    """Return the largest difference between the outputs of each two cells of one dtype."""
    comparable = [cell for cell in cells if _is_comparable(cell)]
    return [
        _distance(first, second)
        for first, second in combinations(comparable, 2)
        if first.remote.key.dtype == second.remote.key.dtype
    ]


def _is_comparable(cell: Measurement) -> bool:
    """Return whether the cell's output can be subtracted from another's.

    It must have the expected form, though its values may be wrong: only then was an error measured.
    An approximate search is left out.
    """
    has_right_form = bool(cell.judged) and cell.judged[0].outcome.error is not None
    return has_right_form and not cell.remote.approximation


def _distance(first: Measurement, second: Measurement) -> Distance:
    """Return the largest finite difference between the values that two cells' check compares."""
    check = first.remote.reference.checks(first.remote.key.dtype)[0].check
    values = check.comparable(first.judged[0].outputs)
    other_values = check.comparable(second.judged[0].outputs)
    with np.errstate(invalid="ignore"):
        # The arrays may be large, so the differences overwrite the first.
        differences = np.subtract(values, other_values, out=values)
        largest = finite_max(np.abs(differences, out=differences))
    return Distance(cells=(first.remote.id, second.remote.id), largest=largest)


def sketches_of(cell: Measurement) -> list[Sketch]:
    """Return small summaries of the cell's outputs, by which machines can be compared.

    There are none unless other machines of a cluster run the same cell, which with --spread they do
    not. An approximate search has none either, nor has a model.
    """
    remote, settings = cell.remote, cell.remote.run.settings
    if not settings.cluster or settings.spread or remote.approximation or remote.is_model:
        return []
    first = cell.judged[0]
    check = remote.reference.checks(remote.key.dtype)[0].check
    return sketch_outputs(check, first.outputs, first.outcome, remote.dtype)


def save_outputs(cell: Measurement, folder: Path | None) -> str | None:
    """Save the arrays of the cell's first call in `folder`, if --save-outputs asks for that.

    Returns the first array's file, relative to the run's folder, or None if nothing was saved. Any
    other arrays lie beside it, with their names added to the file's.
    """
    if not (folder and cell.judged and cell.remote.run.settings.save_outputs):
        return None
    folder.mkdir(exist_ok=True)
    outputs = cell.judged[0].outputs
    names = [name for name in outputs if name not in BOOKKEEPING_NAMES]
    if not names:
        return None
    stem = safe_file_name(cell.remote.id)
    _save_array(outputs[names[0]], folder / f"{stem}.npy")
    for name in names[1:]:
        _save_array(outputs[name], folder / f"{stem}.{_array_suffix(name)}.npy")
    return f"{folder.name}/{stem}.npy"


def _array_suffix(name: str) -> str:
    """Return the part of a file's name that says which of several output arrays it holds."""
    if SEPARATOR in name:  # an array that accompanies another, such as its row labels
        name = name.replace(SEPARATOR, "-").replace(" ", "_")
    has_unsafe_characters = re.search(r"[^\w-]", name)
    return safe_file_name(name) if has_unsafe_characters else name


def _save_array(output: Stored, path: Path) -> None:
    """Write an output to a .npy file that plain NumPy can load."""
    array = output.mapped()
    if output.is_text:
        np.save(path, array.astype(str))
        return
    if array.dtype.name != "bfloat16":
        shutil.copyfile(output.path, path)
        return
    # .npy cannot name bfloat16, and float32 holds every one of its values.
    header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": array.shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks(array.size, width=1):  # in pieces, as the array may be large
            file.write(output.mapped().reshape(-1)[block].astype(np.float32).tobytes())
