"""What the client may ask of a machine, and what the agent does about it."""

from __future__ import annotations

import base64
import json
import pickle
import random
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import TypeAdapter

from harness.analysis.wording import Statement
from harness.cluster import locks, relay
from harness.cluster.parcel import Parcel
from harness.commands.calibrate import Comparison, trial
from harness.commands.doctor import diagnose
from harness.commands.local import measure_case, pending_results, start_run
from harness.commands.publish import Measured
from harness.model.results import Results, Settings
from harness.planning.plan import PlannedCase, plan
from harness.run import gpus, resume
from harness.run.discovery import Progress, Run
from harness.run.folder import Folder
from harness.views.table import Table
from harness.wire.errors import InputError
from harness.wire.pipe import as_text

R = TypeVar("R")


class Job(Generic[R]):
    def do(self, desk: Desk) -> R:
        raise NotImplementedError

    def line(self) -> bytes:
        return base64.b64encode(pickle.dumps(self))


@cache
def reply_form(do: Callable[..., Any]) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(do)["return"])


class Desk:
    """What an agent keeps from one job to the next."""

    run: Run
    cases: dict[str, PlannedCase]
    results: Results

    def __init__(self, home: Path, progress: Progress) -> None:
        with (home / relay.PARCEL).open("rb") as file:
            parcel: Parcel = pickle.load(file)
        (home / relay.PARCEL).unlink()
        self.parcel, self.progress, self.folder = parcel, progress, Folder(home)
        self.folder.scratch.mkdir()
        self.root, self.stack, self.log_sent = home / "files", ExitStack(), 0

    def answer(self, line: bytes) -> bytes:
        """Two machines of one host may have the same GPU, so they take turns at that too."""
        job: Job[Any] = pickle.loads(base64.b64decode(line))
        waiting = partial(self.progress, "waiting for another measurement on its GPU")
        try:
            if not self.root.exists():
                self.experiment = self.parcel.unpack(self.root)
            has_gpu = self.run.gpus if hasattr(self, "run") else gpus.nvidia().cards
            with locks.held(
                ["gpu"] * bool(has_gpu and self.experiment.settings.devices != ["cpu"]), waiting
            ):
                text = "done " + reply_form(type(job).do).dump_json(job.do(self)).decode()
        except (InputError, OSError) as error:
            text = "refused " + json.dumps(as_text(error), ensure_ascii=False)
        for names in self.parcel.names(self.root):
            here, typed = (json.dumps(name, ensure_ascii=False)[1:-1] for name in names)
            text = text.replace(here, typed)
        return text.encode()


def outline(results: Results) -> Results:
    """Without all that grows with the cases, so that it can go to and from many machines."""
    growing = "pending", "cells", "distances", "ways", "gate", "warnings"
    blank: dict[str, Any] = {name: [] for name in growing}
    return results.model_copy(update={**blank, "settings": Settings(), "command": ""})


@dataclass(frozen=True)
class Prepare(Job[Results]):
    """Discover and plan. `earlier` is the outline, as JSON, of a run that this must go on with."""

    earlier: str | None = None

    def do(self, desk: Desk) -> Results:
        desk.run = run = desk.stack.enter_context(
            start_run(desk.experiment, desk.progress, desk.folder)
        )
        desk.cases = {each.case.text: each for each in plan(run)}
        desk.results = outline(pending_results(run, [], desk.experiment))
        if self.earlier:
            earlier = Results.model_validate_json(self.earlier)
            resume.require_same_conditions(run, earlier, desk.results)
        return desk.results


@dataclass(frozen=True)
class Plan(Job[Results]):
    def do(self, desk: Desk) -> Results:
        return pending_results(desk.run, [*desk.cases.values()], desk.experiment)


@dataclass(frozen=True)
class Delivery:
    measured: Measured
    modules: dict[str, dict[str, str]]
    """What each contender has loaded by now."""
    sources: dict[str, str]
    own_modules: dict[str, str]
    outputs: list[str]
    """The files of --save-outputs, which wait to be fetched until the next job."""
    log: str


@dataclass(frozen=True)
class Measure(Job[Delivery]):
    case: str

    def do(self, desk: Desk) -> Delivery:
        folder, results, log = desk.folder, desk.results, b""
        shutil.rmtree(folder.outputs, ignore_errors=True)
        measured = measure_case(desk.run, desk.cases[self.case], folder)
        desk.run.note_modules(results)
        with suppress(FileNotFoundError):
            log = folder.log.read_bytes()[desk.log_sent :]
            desk.log_sent += len(log)
        modules = {each.label: each.modules for each in results.contenders}
        outputs = [each.name for each in folder.outputs.glob("*")]
        printed = log.decode(errors="replace")
        return Delivery(measured, modules, results.sources, results.own_modules, outputs, printed)


@dataclass(frozen=True)
class Diagnose(Job[tuple[list[Table], list[Statement]]]):
    def do(self, desk: Desk) -> tuple[list[Table], list[Statement]]:
        return diagnose(desk.experiment.settings, desk.progress)


@dataclass(frozen=True)
class Calibrate(Job[list[Comparison]]):
    """One trial of each framework."""

    def do(self, desk: Desk) -> list[Comparison]:
        settings = desk.experiment.settings.model_copy(update={"cluster": None})
        named = settings.frameworks or ["numpy"]
        return [each for name in named for each in trial(name, settings, random.Random())]
