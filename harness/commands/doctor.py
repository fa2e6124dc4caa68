"""What `doctor` says: each framework as a worker finds it, and what stands between it and a GPU."""

from collections.abc import Iterator, Sequence

from harness.analysis.changes import gpu_facts
from harness.analysis.wording import Statement
from harness.model.results import Machine, Settings
from harness.model.units import counted, size
from harness.planning.contenders import ALL, DiscoveredContender
from harness.planning.experiment import Experiment
from harness.run import gpus
from harness.run.discovery import Progress, discover
from harness.views.table import Entry, Row, Table, table


def diagnose(settings: Settings, progress: Progress) -> tuple[list[Table], list[Statement]]:
    everything = settings.model_copy(update={"frameworks": settings.frameworks or [ALL]})
    with discover(Experiment(everything), progress) as run:
        contenders, described = run.contenders, run.machine
    columns = ["framework", "version", "build", "BLAS", "threads", "devices"]
    listing = table("Frameworks", columns, map(_row, contenders))
    return [listing], [*_machine(described), *_problems(contenders), *_gpus(contenders)]


def _row(contender: DiscoveredContender) -> Row:
    record = contender.record
    if contender.failure:
        missing = contender.failure.status == "unavailable"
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
    for card in gpus.nvidia().cards:
        notes = ["another process is using it"] * card.is_busy()
        notes += ["it takes one process at a time, so its cells run apart"] * card.exclusive
        text = "; ".join([gpu_facts(card.record), *notes])
        yield Statement(card.record.device, text, "warn" if notes else "plain")


def _problems(contenders: Sequence[DiscoveredContender]) -> Iterator[Statement]:
    for contender in contenders:
        if contender.failure and contender.failure.status == "unavailable":
            yield Statement(contender.record.label, contender.failure.reason, "quiet")
        elif contender.failure:
            remedy = (
                "GPU builds break each other's libraries: install it in an environment of its "
                f"own, and name it as {contender.spec.adapter}@path/to/python"
            )
            yield Statement(contender.record.label, f"{contender.failure.reason}. {remedy}", "bad")


def _gpus(contenders: Sequence[DiscoveredContender]) -> Iterator[Statement]:
    # The driver knows only NVIDIA's, so a framework that has found a GPU overrules it.
    if (absent := gpus.why_none()) and not any(contender.gpus for contender in contenders):
        yield Statement("No GPU", absent, "warn")
        return
    for each in contenders:
        if each.why_no_gpu:
            yield Statement(f"{each.record.label} cannot use the GPU", each.why_no_gpu, "warn")
