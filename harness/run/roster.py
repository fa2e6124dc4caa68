"""Who takes part: each contender, with its version and the devices that it can use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from typing import Any

from harness import gpus
from harness.contenders import ALL, Spec, parse_contender, require_distinct
from harness.errors import InputError
from harness.results import Contender
from harness.run.process import Process
from harness.run.workers import EVERY_DEVICE, Key, Pool, Worker
from harness.worker.adapters import ENTRY_POINTS
from harness.worker.protocol import Failure
from harness.workloads.base import Workload
from harness.workloads.user import UserWorkload

Progress = Callable[[str], None]


@dataclass
class Entrant:
    spec: Spec
    record: Contender
    failure: Failure | None = None
    modes: list[str] = field(default_factory=list)
    why_no_gpu: str | None = None

    @property
    def gpus(self) -> list[str]:
        return [device for device in self.record.devices if device != "cpu"]


def catalog(pool: Pool) -> list[dict[str, Any]]:
    """The descriptions of the built-in adapters, in the order of a default run."""
    with Process(log=pool.log, title="catalog") as process:
        described = process.request("adapters.catalog", pool.start_limit_s)
    return sorted(described, key=lambda adapter: (adapter["position"], adapter["name"]))


def _unnamed(pool: Pool, workloads: Sequence[Workload], everything: bool) -> list[Spec]:
    def joins(adapter: dict[str, Any]) -> bool:
        able = not workloads or any(
            w.runs_in(adapter["name"], adapter["methods"]) for w in workloads
        )
        willing = adapter["installed"] and adapter["joins"] == "if_installed"
        return adapter["joins"] == "always" or (able and (everything or willing))

    built_in = catalog(pool)
    plugins = metadata.entry_points(group=ENTRY_POINTS).names - {a["name"] for a in built_in}
    names = [adapter["name"] for adapter in built_in if joins(adapter)] + sorted(plugins)
    return [Spec(name, name, name, named=False) for name in names]


def _enter(pool: Pool, spec: Spec, threads: int, workloads: Sequence[Workload]) -> Entrant:
    worker = pool[Key(spec, "cpu", threads)]
    record = Contender(label=spec.label, adapter=spec.adapter, python=spec.python)
    entrant = Entrant(spec, record)
    try:
        found = worker.request("adapters.survey", pool.start_limit_s)
        record.code = {w.name: code for w in workloads if (code := _source(worker, w))}
        if worker.description["masks_gpus"] and gpus.any_to_mask():
            scout = pool[Key(spec, EVERY_DEVICE, threads)]
            found = scout.request("adapters.survey", pool.start_limit_s)
            scout.close()
        record.version, record.details = found["version"], found["details"]
        record.devices, entrant.why_no_gpu = found["devices"], found["why_no_gpu"]
    except Failure as failure:
        if spec.named and failure.status == "unavailable":
            raise InputError(f"{spec.adapter}: {failure.reason}") from None
        entrant.failure, record.problem = failure, failure.reason
    if described := worker.description:
        entrant.modes, record.sha256 = described["modes"], described["sha256"]
        if spec.is_file and not spec.labelled:
            entrant.spec = replace(spec, label=described["name"])
            record.label = described["name"]
    return entrant


def _source(worker: Worker, workload: Workload) -> str:
    limit = worker.pool.start_limit_s
    if not isinstance(workload, UserWorkload):
        return str(worker.request("adapters.source", limit, methods=workload.methods))
    try:
        return str(worker.request("user.source", limit, file=workload.file))
    except Failure:  # its cells will say why
        return ""


def assemble(
    pool: Pool,
    frameworks: Sequence[str],
    threads: int,
    workloads: Sequence[Workload],
    progress: Progress,
) -> list[Entrant]:
    """Start the contenders one at a time, so that each one's import is timed alone.

    With no workloads, no contender is left out for lacking them.
    """
    specs = [] if frameworks else _unnamed(pool, workloads, everything=False)
    for text in frameworks:
        specs += (
            _unnamed(pool, workloads, everything=True) if text == ALL else [parse_contender(text)]
        )
    require_distinct([spec for spec in specs if spec.labelled or not spec.is_file])
    entrants = []
    for spec in specs:
        progress(f"starting {spec.label}")
        entrant = _enter(pool, spec, threads, workloads)
        shy = pool[Key(spec, "cpu", threads)].description.get("joins") == "if_named"
        if frameworks or not shy:
            entrants.append(entrant)
    # A file that only inherits its name goes by the file's, rather than clash with its parent.
    labels = [entrant.spec.label for entrant in entrants]
    for entrant in entrants:
        if labels.count(entrant.spec.label) > 1:
            entrant.spec = parse_contender(entrant.spec.text)
            entrant.record.label = entrant.spec.label
    require_distinct([entrant.spec for entrant in entrants])
    return entrants


def _idle_gpus(pool: Pool, entrants: Sequence[Entrant], threads: int) -> list[str]:
    """GPUs that no contender uses, and that an adapter which runs only when named could."""
    used = {name for e in entrants for device, name in e.record.devices.items() if device != "cpu"}
    taking_part = {entrant.spec.adapter for entrant in entrants}
    notes = []
    for adapter in catalog(pool):
        name = adapter["name"]
        if adapter["masks_gpus"] or name in taking_part:
            continue
        if adapter["installed"]:
            spec = Spec(name, name, name, named=False)
            spare = _enter(pool, spec, threads, [])
            pool[Key(spec, "cpu", threads)].close()
            idle = {spare.record.devices[device] for device in spare.gpus} - used
            notes += [
                f"{gpu} is unused: add {name} to --frameworks to run on it" for gpu in sorted(idle)
            ]
        elif not used:
            notes += [
                f"an {maker} GPU is unused: pip install {adapter['install']}, "
                f"and add {name} to --frameworks"
                for maker in gpus.other_makers()
            ]
    return notes


def gpu_notes(
    pool: Pool, entrants: Sequence[Entrant], threads: int
) -> tuple[str | None, list[str]]:
    """Why no contender has a GPU, if none has, and warnings about the GPUs that are there."""
    blind = [f"{e.spec.label} cannot use the GPU: {e.why_no_gpu}" for e in entrants if e.why_no_gpu]
    idle, absent = _idle_gpus(pool, entrants, threads), gpus.why_none()
    if any(entrant.gpus for entrant in entrants):
        return None, idle + ([] if absent else blind)
    if absent and not idle:
        return absent, []
    return "; ".join(idle + ([] if absent else blind)) or "these frameworks run only on the CPU", []
