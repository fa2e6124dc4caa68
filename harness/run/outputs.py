"""What becomes of a case's outputs: compared with each other, and saved if asked."""

import re
import shutil
import zlib
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from harness.agreement.outcome import finite_max
from harness.agreement.sketch import sketches
from harness.model.results import Distance, Sketch
from harness.run.cell import Measurement
from harness.wire.arrays import AS_RETURNED, CHANGED, IS_SIMPLE, SEPARATOR, Stored, blocks

ABOUT = AS_RETURNED, CHANGED, IS_SIMPLE


def distances(cells: Sequence[Measurement]) -> list[Distance]:
    """Between each two cells of one dtype whose outputs have the right form, right or wrong."""
    judged = [cell for cell in cells if cell.judged and cell.judged[0].outcome.error is not None]
    judged = [cell for cell in judged if not cell.remote.approximation]
    found = []
    for first, second in combinations(judged, 2):
        if (dtype := first.remote.key.dtype) == second.remote.key.dtype:
            check = first.remote.reference[dtype][0].check
            ours, theirs = (check.comparable(c.judged[0].outputs) for c in (first, second))
            with np.errstate(invalid="ignore"):
                largest = finite_max(np.abs(np.subtract(ours, theirs, out=ours), out=ours))
            found.append(Distance(cells=(first.remote.id, second.remote.id), largest=largest))
    return found


def sketches_of(cell: Measurement) -> list[Sketch]:
    """Only where another machine runs the same cell."""
    remote, settings = cell.remote, cell.remote.run.settings
    if not settings.cluster or settings.spread or remote.approximation:
        return []
    first, check = cell.judged[0], remote.reference[remote.key.dtype][0].check
    return sketches(check, first.outputs, first.outcome, remote.dtype)


def _file_name(text: str) -> str:
    """Readable, safe on any file system, and distinct for distinct texts."""
    readable = re.sub(r"[^A-Za-z0-9_.=-]+", "_", text)[:120]
    return f"{readable}-{zlib.crc32(text.encode(errors='replace')):08x}"


def _keep(output: Stored, path: Path) -> None:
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
        for part in blocks(array.size, 1):
            file.write(output.mapped().reshape(-1)[part].astype(np.float32).tobytes())


def save_outputs(cell: Measurement, folder: Path | None) -> str | None:
    """Returns the file of the first array. Any others lie beside it, with their names added."""
    if not (folder and cell.judged and cell.remote.run.settings.save_outputs):
        return None
    folder.mkdir(exist_ok=True)
    stem = _file_name(cell.remote.id)
    arrays = {name: each for name, each in cell.judged[0].outputs.items() if name not in ABOUT}
    for place, (name, output) in enumerate(arrays.items()):
        name = name.replace(SEPARATOR, "-").replace(" ", "_") if SEPARATOR in name else name
        plain = re.sub(r"[^\w-]+", "_", name)
        suffix = "" if not place else f".{name}" if plain == name else f".{_file_name(name)}"
        _keep(output, folder / f"{stem}{suffix}.npy")
    return f"{folder.name}/{stem}.npy" if arrays else None
