"""The jobs that the client can send to a machine, and the agent's side of running them."""

from __future__ import annotations

import base64
import json
import pickle
import random
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import TypeAdapter

from harness.analysis.wording import Statement
from harness.cluster import locks, relay
from harness.cluster.bundle import Bundle
from harness.commands.calibrate import Comparison, trial
from harness.commands.doctor import diagnose
from harness.commands.local import measure_case, pending_results, start_run
from harness.commands.publish import CaseResults
from harness.model.results import Results, Settings
from harness.planning.plan import PlannedCase, plan
from harness.run import gpus, resume
from harness.run.context import Progress, Run
from harness.run.folder import Folder
from harness.views.table import Table
from harness.wire.errors import InputError
from harness.wire.pipe import as_text

R = TypeVar("R")


class Job(Generic[R]):
    """A request that the client pickles and an agent runs. `R` is the type of its reply."""

    def do(self, state: AgentState) -> R:
        """Run the job in the agent. An override's return annotation sets the reply's schema."""
        raise NotImplementedError

    def encode(self) -> bytes:
        """Return the job as one line of text, without a newline."""
        return base64.b64encode(pickle.dumps(self))


@cache
def reply_adapter(do: Callable[..., Any]) -> TypeAdapter[Any]:
    """Return the converter to and from JSON of the replies of a job's `do` method."""
    return TypeAdapter(get_type_hints(do)["return"])


class AgentState:
    """What an agent keeps from one job to the next."""

    # The Prepare job sets these three.
    run: Run
    cases: dict[str, PlannedCase]
    metadata: Results

    def __init__(self, agent_folder: Path, progress: Progress) -> None:
        bundle_file = agent_folder / relay.BUNDLE_FILE
        with bundle_file.open("rb") as file:
            self.bundle: Bundle = pickle.load(file)
        bundle_file.unlink()
        self.progress = progress
        self.folder = Folder(agent_folder)
        self.folder.scratch.mkdir()
        self.root = agent_folder / "files"
        """The folder under which the client's files are unpacked."""
        self.stack = ExitStack()
        """Keeps the run's workers open until the agent ends."""
        self.log_bytes_sent = 0

    def answer(self, line: bytes) -> bytes:
        """Run an encoded job, and return its reply: "done JSON" or "refused JSON"."""
        job: Job[Any] = pickle.loads(base64.b64decode(line))
        on_wait = partial(self.progress, "waiting for another measurement on its GPU")
        try:
            if not self.root.exists():
                self.experiment = self.bundle.unpack(self.root)
            # Two machines of one host have different cores, but may have the same GPU.
            with locks.hold(["gpu"] if self._may_use_gpu() else [], on_wait):
                reply = job.do(self)
                text = "done " + reply_adapter(type(job).do).dump_json(reply).decode()
        except (InputError, OSError) as error:
            text = "refused " + json.dumps(as_text(error), ensure_ascii=False)
        for agent_path, client_path in self.bundle.path_replacements(self.root):
            text = text.replace(_json_escaped(agent_path), _json_escaped(client_path))
        return text.encode()

    def _may_use_gpu(self) -> bool:
        has_gpu = self.run.gpus if hasattr(self, "run") else gpus.nvidia().cards
        return bool(has_gpu) and self.experiment.settings.devices != ["cpu"]

    def read_new_log(self) -> str:
        """Return what the workers have printed since the last call."""
        try:
            unsent = self.folder.log.read_bytes()[self.log_bytes_sent :]
        except FileNotFoundError:
            return ""
        self.log_bytes_sent += len(unsent)
        return unsent.decode(errors="replace")


def _json_escaped(text: str) -> str:
    """Return `text` as it appears inside a JSON string, without the quotes."""
    return json.dumps(text, ensure_ascii=False)[1:-1]


def metadata_only(results: Results) -> Results:
    """Return a copy without what grows with the cases, which is cheap to send to many machines."""
    growing = "pending", "cells", "distances", "ways", "explanations", "gate", "warnings"
    blank: dict[str, Any] = {name: [] for name in growing}
    return results.model_copy(update={**blank, "settings": Settings(), "command": ""})


@dataclass(frozen=True)
class Prepare(Job[Results]):
    """Start the workers and plan the cases. The reply is the run's metadata."""

    earlier: str | None = None
    """The metadata, as JSON, of the run that this machine must continue. None starts a new run."""

    def do(self, state: AgentState) -> Results:
        run = state.stack.enter_context(start_run(state.experiment, state.progress, state.folder))
        state.run = run
        state.cases = {planned.case.text: planned for planned in plan(run)}
        state.metadata = metadata_only(pending_results(run, [], state.experiment))
        if self.earlier:
            earlier = Results.model_validate_json(self.earlier)
            resume.require_same_conditions(run, earlier, state.metadata)
        return state.metadata


@dataclass(frozen=True)
class Plan(Job[Results]):
    """Return new results in which every case is pending. Prepare must have run."""

    def do(self, state: AgentState) -> Results:
        return pending_results(state.run, [*state.cases.values()], state.experiment)


@dataclass(frozen=True)
class CaseReply:
    """The reply to Measure: one case's results, and what else the machine has to report."""

    measured: CaseResults
    modules: dict[str, dict[str, str]]
    """The version of each module that each contender has loaded so far, by label and module."""
    sources: dict[str, str]
    """The text of each workload file."""
    own_modules: dict[str, str]
    """A hash of each other module of the user's that has been loaded, by name."""
    outputs: list[str]
    """The names of the files of --save-outputs. They must be downloaded before the next job."""
    log: str
    """What the workers have printed since the last reply."""


@dataclass(frozen=True)
class Measure(Job[CaseReply]):
    """Check and time one case. Prepare must have run."""

    case: str

    def do(self, state: AgentState) -> CaseReply:
        folder, metadata = state.folder, state.metadata
        shutil.rmtree(folder.outputs, ignore_errors=True)
        measured = measure_case(state.run, state.cases[self.case], folder)
        state.run.record_modules(metadata)
        return CaseReply(
            measured=measured,
            modules={contender.label: contender.modules for contender in metadata.contenders},
            sources=metadata.sources,
            own_modules=metadata.own_modules,
            outputs=[file.name for file in folder.outputs.glob("*")],
            log=state.read_new_log(),
        )


@dataclass(frozen=True)
class Diagnose(Job[tuple[list[Table], list[Statement]]]):
    """Run `doctor` on the machine."""

    def do(self, state: AgentState) -> tuple[list[Table], list[Statement]]:
        return diagnose(state.experiment.settings, state.progress)


@dataclass(frozen=True)
class Calibrate(Job[list[Comparison]]):
    """Run one trial of `calibrate` for each framework."""

    def do(self, state: AgentState) -> list[Comparison]:
        settings = state.experiment.settings.model_copy(update={"cluster": None})
        comparisons: list[Comparison] = []
        for framework in settings.frameworks or ["numpy"]:
            comparisons += trial(framework, settings, random.Random())
        return comparisons
