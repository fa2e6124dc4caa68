"""The `doctor` command, which lists each framework's build and devices, and why a GPU is unused.

A *contender* is one framework in one Python environment. Its `record` holds its label, and the
version, build and devices that its worker process reported.
"""

import re
from collections.abc import Iterator, Sequence

from harness.analysis.wording import Statement
from harness.model.conditions import gpu_facts
from harness.model.results import Machine, Settings
from harness.model.units import counted, size
from harness.planning.contenders import ALL, DiscoveredContender
from harness.planning.experiment import Experiment
from harness.run import gpus
from harness.run.context import Progress
from harness.run.discovery import discover
from harness.views.table import Entry, Row, Table, make_table

# A failure that names one of NVIDIA's libraries, as when another GPU build has replaced it.
CUDA_LIBRARY = re.compile(
    r"nccl|nvjitlink|nvrtc|nvshmem|cu(dart|dnn|blas|fft|pti|rand|solver|sparse)", re.IGNORECASE
)


def diagnose(settings: Settings, progress: Progress) -> tuple[list[Table], list[Statement]]:
    """Start each framework's worker, and return the tables and statements to print."""
    everything = settings.model_copy(update={"frameworks": settings.frameworks or [ALL]})
    with discover(Experiment(everything), progress) as run:
        contenders, machine = run.contenders, run.machine
    columns = ["framework", "version", "build", "BLAS", "threads", "devices"]
    listing = make_table("Frameworks", columns, map(_row, contenders))
    statements = [
        *_describe_machine(machine),
        *_explain_failures(contenders),
        *_explain_unused_gpus(contenders),
    ]
    return [listing], statements


def _row(contender: DiscoveredContender) -> Row:
    """Return a contender's row in the table of frameworks."""
    record = contender.record
    if contender.failure:
        missing = contender.failure.status == "unavailable"
        state = Entry("not installed", tone="quiet") if missing else Entry("broken", tone="bad")
        return [record.label, state, None, None, None, None]
    facts = (record.details.get(key) for key in ("build", "blas", "threads"))
    devices = (f"{device} ({name})" if name else device for device, name in record.devices.items())
    return [record.label, record.version, *facts, ", ".join(devices) or "none"]


def _describe_machine(machine: Machine) -> Iterator[Statement]:
    """Yield a statement about the machine, and one about each NVIDIA GPU."""
    yield Statement(
        "Machine",
        f"{machine.cpu}, {counted(machine.cores, 'usable core')}, "
        f"{size(machine.memory_bytes)}, {machine.system}, Python {machine.python}",
    )
    for card in gpus.nvidia().cards:
        notes = []
        if card.is_busy():
            notes.append("another process is using it")
        if card.exclusive:  # the frameworks' workers cannot be on it together, as they usually are
            notes.append("it takes one process at a time, so its cells run apart")
        text = "; ".join([gpu_facts(card.record), *notes])
        yield Statement(card.record.device, text, "warn" if notes else "plain")


def _explain_failures(contenders: Sequence[DiscoveredContender]) -> Iterator[Statement]:
    """Yield a statement for each framework that is missing or broken."""
    for contender in contenders:
        if contender.failure and contender.failure.status == "unavailable":
            yield Statement(contender.record.label, contender.failure.reason, "quiet")
        elif contender.failure:
            text = contender.failure.reason
            if CUDA_LIBRARY.search(text) and not contender.spec.interpreter:
                text += (
                    ". GPU builds can break each other's libraries: install it in an environment "
                    f"of its own, and name it as {contender.spec.adapter}@path/to/python"
                )
            yield Statement(contender.record.label, text, "bad")


def _explain_unused_gpus(contenders: Sequence[DiscoveredContender]) -> Iterator[Statement]:
    """Yield why no GPU was found or, if one was, what keeps each framework from using it."""
    # This asks only NVIDIA's driver. A framework may still have found another maker's GPU.
    reason = gpus.why_no_gpu()
    if reason and not any(contender.gpus for contender in contenders):
        yield Statement("No GPU", reason, "warn")
        return
    for contender in contenders:
        if contender.why_no_gpu:
            topic = f"{contender.record.label} cannot use the GPU"
            yield Statement(topic, contender.why_no_gpu, "warn")
