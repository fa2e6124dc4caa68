"""Measuring one case: every cell checked, then timed in rounds, then compared."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from threadpoolctl import threadpool_limits

from harness.agreement.outcome import Outputs
from harness.contenders import Spec
from harness.dtypes import DTYPES
from harness.machine import free_memory
from harness.options import command_line
from harness.plan import EAGER, NOT_RUN
from harness.results import Cell, Distance, Settings
from harness.run import limits
from harness.run.outputs import distances, save_outputs
from harness.run.questions import Questions, unwire, wire
from harness.run.roster import Entrant, Progress
from harness.run.rounds import sample_in_rounds
from harness.run.trial import Trial
from harness.run.workers import Key, Pool
from harness.verdicts import settle
from harness.worker.arrays import Stored
from harness.worker.protocol import Failure
from harness.workloads.base import Case


@dataclass
class Run:
    """What all the cases of a run share."""

    pool: Pool
    entrants: Sequence[Entrant]
    settings: Settings
    progress: Progress
    step: str = ""

    def say(self, case: Case, doing: str) -> None:
        self.progress(f"{self.step}{case.text}: {doing}")

    def spec(self, cell: Cell) -> Spec:
        return next(e.spec for e in self.entrants if e.spec.label == cell.contender)


def _reproduction(run: Run, case: Case, cell: Cell) -> str:
    only = {
        "cases": [case.argument],
        "frameworks": [run.spec(cell).text],
        "devices": [cell.device],
        "dtypes": [cell.dtype],
        "modes": [EAGER if cell.mode in case.workload.extra_modes else cell.mode],
        "threads": [cell.threads],
        "preset": None,
        "fail_slower": None,
    }
    if not case.workload.has_own_yardstick:
        only["frameworks"] = run.settings.frameworks
    return command_line(run.settings.model_copy(update=only))


@contextmanager
def trials_of(run: Run, case: Case, cells: Sequence[Cell]) -> Iterator[list[Trial]]:
    """A trial for each cell that can run. Their arrays last as long as the context."""

    def first_contender(operand_sets: list[list[Stored]]) -> tuple[str, list[Outputs]]:
        program, reasons = case.workload.program(case, EAGER), []
        for cell in {(t.cell.contender, t.cell.device): t.cell for t in trials}.values():
            worker = run.pool[Key(run.spec(cell), cell.device, run.settings.threads[0])]
            try:
                made = [
                    worker.request(
                        "program.evaluate",
                        run.pool.start_limit_s,
                        program=program,
                        operands=wire(operands),
                        stem=questions.stem(),
                    )
                    for operands in operand_sets
                ]
                return cell.contender, list(map(unwire, made))
            except Failure as failure:
                reasons.append(f"{cell.contender}: {failure.reason}")
        raise Failure("error", f"no contender runs it in float64 to judge by ({reasons[0]})")

    with (
        tempfile.TemporaryDirectory(dir=run.pool.scratch, ignore_cleanup_errors=True) as folder,
        threadpool_limits(1),  # the checks' own BLAS threads would spin on into a timed call
    ):
        questions = Questions(case, run.settings.seed, Path(folder), first_contender)
        trials = []
        for cell in (cell for cell in cells if cell.reason == NOT_RUN):
            key = Key(run.spec(cell), cell.device, cell.threads, DTYPES[cell.dtype].precision)
            command = _reproduction(run, case, cell)
            trials.append(Trial(cell, run.pool[key], questions, run.settings, command))
        yield trials


def measure_case(run: Run, case: Case, cells: Sequence[Cell], outputs: Path) -> list[Distance]:
    """Fill in `cells`, and return how far their outputs are from each other."""
    settings, memory, numbers = run.settings, free_memory(), count()
    with trials_of(run, case, cells) as trials:
        waiting = []
        for trial in trials:
            if reason := limits.why_too_big(case, trial.cell, memory, run.pool.scratch):
                trial.cell.reason = reason
            else:
                waiting.append(trial)

        # Paused workers keep their memory, so cells run in groups that fit and share a baseline.
        baseline: list[Trial] = []
        while waiting:
            taken = limits.room(case, [t.cell for t in baseline + waiting], memory) - len(baseline)
            group, waiting = waiting[:taken], waiting[taken:]
            for trial in group:
                run.say(case, f"checking {trial.cell.contender} on {trial.cell.device}")
                trial.prepare()
            if any(trial.ok for trial in group):
                run.say(case, "timing")
                gated = settings.fail_slower is not None
                sample_in_rounds(baseline + group, numbers, settings.budget, gated, settings.seed)
            running = [trial for trial in baseline + group if trial.ok]
            baseline = running[:1] if waiting else []
            for trial in running[len(baseline) :]:
                trial.finish()

        settle(cells)
        if settings.save_outputs:
            save_outputs(trials, outputs)
        return distances(trials)
