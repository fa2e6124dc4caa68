"""Running the suite: each workload as `compare` checks it, and then the known answers."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import machine
from harness.cases import plan_cases
from harness.contenders import ALL
from harness.dtypes import DTYPES, Dtype
from harness.errors import InputError
from harness.known import cosine, matmul
from harness.known.judging import Reply, written
from harness.options import parse_options
from harness.plan import plan_cells, require_possible
from harness.results import Cell, Contender, Settings
from harness.run.caller import Caller
from harness.run.case import Run, trials_of
from harness.run.roster import Progress, assemble, gpu_notes
from harness.run.workers import Key, Pool
from harness.worker.protocol import Failure

# Sides that differ and fill no tile, and one product long enough to show a missing wait.
CASES = [
    "matmul:33x70x17,160x192x224",
    "matmul:9x20x7:batch=3",
    "gram:37x50",
    "cosine:37x50",
    "cosine_topk:150x24:k=5,queries=40",
    "sparse_matmul:40x300x9:density=0.02",
]
SCALES = 24
BUDGET_S = 0.01  # the times are thrown away
ANSWERED = frozenset({"ok", "mismatch", "invalid"})  # an error would only repeat for each question
DECLINED = frozenset({"unsupported", "unavailable", "skipped"})


@dataclass(frozen=True)
class Mark:
    workload: str
    question: str
    device: str
    dtype: str
    mode: str
    status: str
    reason: str | None = None

    @property
    def failed(self) -> bool:
        return self.status != "ok" and self.status not in DECLINED


def run_suite(
    adapter: str, options: Mapping[str, Any], progress: Progress
) -> tuple[Contender, list[Mark]]:
    if adapter == ALL:
        raise InputError("check takes one adapter: a name or a .py file")
    given: dict[str, Any] = {"dtypes": list(DTYPES), "budget": BUDGET_S, **parse_options(options)}
    settings = Settings(
        cases=CASES, frameworks=[adapter], threads=[machine.usable_cores()], **given
    )
    with (
        tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True) as scratch,
        Pool(Path(scratch), timeout=settings.timeout) as pool,
    ):
        entrants = assemble(pool, settings.frameworks, settings.threads[0], [], progress)
        record = entrants[0].record
        if record.problem:
            return record, []
        wants_gpu = set(settings.devices) - {"cpu"}
        no_gpu = gpu_notes(pool, entrants, settings.threads[0])[0] if wants_gpu else None
        require_possible(settings, entrants, no_gpu)
        return record, list(_marks(Run(pool, entrants, settings, progress)))


def _marks(run: Run) -> Iterator[Mark]:
    asked = set()
    for case in plan_cases(run.settings, []):
        run.say(case, "checking")
        cells = plan_cells(case, run.entrants, run.settings)
        with trials_of(run, case, cells) as trials:
            for trial in trials:
                for step in (trial.prepare, partial(trial.sample, 0), trial.finish):
                    step()
                    if not trial.ok:
                        break
        for cell in cells:
            where = cell.device, cell.dtype, cell.mode
            yield Mark(cell.workload, case.text, *where, cell.status, cell.reason)
            if cell.status in ANSWERED and (cell.workload, where) not in asked:
                asked.add((cell.workload, where))
                yield from _known_marks(run, cell)


def _known_marks(run: Run, cell: Cell) -> Iterator[Mark]:
    dtype = DTYPES[cell.dtype]
    worker = run.pool[Key(run.spec(cell), cell.device, cell.threads, dtype.precision)]
    for question, expected, ask in _questions(cell.workload, dtype, Caller(worker, cell.mode)):
        mark = partial(Mark, cell.workload, question, cell.device, cell.dtype, cell.mode)
        try:
            reply = ask()
        except Failure as failure:
            yield mark(failure.status, failure.reason)
        else:
            wrong = f"it gave {reply.got}, expected {expected}"
            yield mark("ok") if reply.right else mark("mismatch", wrong)


def _questions(
    workload: str, dtype: Dtype, call: Caller
) -> Iterator[tuple[str, str, Callable[[], Reply]]]:
    if workload == "matmul":
        kinds = matmul.precision_products, matmul.special_products, matmul.shape_products
        for product in (product for kind in kinds for product in kind(dtype)):
            yield product.name, product.expected, partial(product.ask, call)
    routes = {"cosine": cosine.from_all_pairs, "cosine_topk": cosine.from_search}
    if workload in routes:
        cosines = routes[workload](call)
        for pair in cosine.pairs(dtype):
            yield pair.name, pair.expected, partial(pair.ask, cosines)
        yield "every scale", "0.96", partial(_at_every_scale, cosines, dtype)


def _at_every_scale(cosines: cosine.Cosines, dtype: Dtype) -> Reply:
    """A call for each, since an adapter may choose its recipe by the norms in the whole matrix."""
    norms = cosine.norms(dtype)
    for norm in norms[np.linspace(0, len(norms) - 1, SCALES).astype(int)]:
        if not cosine.right_at(np.array([norm]), cosines, dtype)[0]:
            return Reply(f"a wrong cosine for vectors of norm {written(norm)}", right=False)
    return Reply("0.96", right=True)
