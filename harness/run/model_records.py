"""Completing the record of a model's cell with what only such cells have.

A *variant* is one way to run a model, and is *proposed* if the harness added it.
"""

from pathlib import Path

from harness.model.results import Cell
from harness.run import exports
from harness.run.cell import Measurement

# A variant that nobody asked for does not fail the run just because it cannot run.
EXCUSED = ("error", "timeout", "out_of_memory")


def add_serving(record: Cell, cell: Measurement, outputs: Path | None) -> None:
    """Fill in `record.serving`. `outputs` is the folder for --save-outputs.

    A variant that is not accurate enough loses its place among the cells that are `ok`.
    """
    serving, variant = record.serving, cell.remote.planned.variant
    if not (serving and variant):
        return
    serving.examples = cell.examples
    if facts := cell.serving:
        serving.dtypes = facts.dtypes
        serving.weight_bytes = facts.weight_bytes
        serving.load_s = facts.load_s
        serving.lines = facts.lines
        serving.versions = facts.versions
    if (file := cell.model_file) and file.steps:
        serving.export_s = sum(step.seconds for step in file.steps)
        for step in file.steps:
            serving.making += step.lines
            serving.versions = serving.versions | step.versions
        if outputs and cell.remote.run.settings.save_outputs:
            serving.file = exports.save(file, variant.model, outputs)
    if variant.model.path:  # a worker knows only the file's name
        name, typed = repr(Path(variant.model.path).name), repr(variant.model.typed_path)
        serving.making = [line.replace(name, typed) for line in serving.making]
        serving.lines = [line.replace(name, typed) for line in serving.lines]
    if record.in_caller:  # the process holds much else
        record.process_bytes = None

    if record.status == "ok" and cell.too_inaccurate:
        serving.unranked_s = record.median_s
        record.status, record.reason = "unsupported", cell.too_inaccurate
        record.median_s = None
    elif variant.proposed:
        is_lossy_mismatch = record.status == "mismatch" and variant.is_lossy  # as in its shape
        if record.status in EXCUSED or is_lossy_mismatch:
            record.status = "unsupported"
