"""What `doctor` says: each framework as a worker finds it, and what stands between it and a GPU."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import gpus, machine
from harness.analysis.wording import Statement, counted
from harness.contenders import ALL
from harness.options import parse_options
from harness.results import Machine
from harness.run.roster import Entrant, Progress, assemble
from harness.run.workers import Pool
from harness.units import size
from harness.views.table import Entry, Row, Table, table


def diagnose(frameworks: str | None, progress: Progress) -> tuple[list[Table], list[Statement]]:
    named = parse_options({"frameworks": frameworks}).get("frameworks", [ALL])
    described = machine.describe()
    with (
        tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True) as scratch,
        Pool(Path(scratch)) as pool,
    ):
        entrants = assemble(pool, named, described.cores, [], progress)
    columns = ["framework", "version", "build", "BLAS", "threads", "devices"]
    listing = table("Frameworks", columns, map(_row, entrants))
    return [listing], [*_machine(described), *_problems(entrants), *_gpus(entrants)]


def _row(entrant: Entrant) -> Row:
    record = entrant.record
    if entrant.failure:
        missing = entrant.failure.status == "unavailable"
        state = Entry("not installed", tone="quiet") if missing else Entry("broken", tone="bad")
        return [record.label, state, None, None, None, None]
    facts = (record.details.get(key) for key in ("build", "blas", "threads"))
    devices = (f"{device} ({name})" if name else device for device, name in record.devices.items())
    return [record.label, record.version, *facts, ", ".join(devices) or "none"]


def _machine(described: Machine) -> Iterator[Statement]:
    yield Statement(
        "Machine",
        f"{described.cpu}, {counted(described.cores, 'usable core')}, "
        f"{size(described.memory_bytes)}, {described.system}, Python {described.python}",
    )
    busy = gpus.nvidia().busy
    for gpu in described.gpus:
        shared = "; another process is using it" if gpu.device in busy else ""
        text = f"{gpu.name}, {size(gpu.memory_bytes)}, driver {gpu.driver}{shared}"
        yield Statement(gpu.device, text, "warn" if shared else "plain")


def _problems(entrants: Sequence[Entrant]) -> Iterator[Statement]:
    for entrant in entrants:
        if entrant.failure and entrant.failure.status == "unavailable":
            yield Statement(entrant.record.label, entrant.failure.reason, "quiet")
        elif entrant.failure:
            remedy = (
                "GPU builds break each other's libraries: install it in an environment of its "
                f"own, and name it as {entrant.spec.adapter}@path/to/python"
            )
            yield Statement(entrant.record.label, f"{entrant.failure.reason}. {remedy}", "bad")


def _gpus(entrants: Sequence[Entrant]) -> Iterator[Statement]:
    # The driver knows only NVIDIA's, so a framework that has found a GPU overrules it.
    if (absent := gpus.why_none()) and not any(entrant.gpus for entrant in entrants):
        yield Statement("No GPU", absent, "warn")
        return
    for entrant in entrants:
        if entrant.why_no_gpu:
            yield Statement(
                f"{entrant.record.label} cannot use the GPU", entrant.why_no_gpu, "warn"
            )
