"""The publish stage: saving the results case by case, and writing a report however a run ends."""

import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness.analysis.gate import apply_gate
from harness.model import storage
from harness.model.explanation import Explanation
from harness.model.results import Cell, Distance, Pitfall, Results
from harness.model.shell import shell_word
from harness.run.folder import BENCHMARK, REPORT, Folder
from harness.views import benchmark_json, html
from harness.wire.errors import ENDING_SIGNALS, WriteFailed


@dataclass(frozen=True)
class CaseResults:
    """Everything that one case adds to the results."""

    cells: list[Cell]
    distances: list[Distance]
    ways: list[Pitfall]
    """The slow ways that --preset pitfalls timed."""
    explanations: list[Explanation] = field(default_factory=list)

    @property
    def case(self) -> str:
        return self.cells[0].case


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. What had finished is in `runs`, and has been written to `folder`.

    `results` is the first run, which is the only one unless a cluster ran one on each machine.
    """

    def __init__(self, runs: Sequence[Results], folder: Path) -> None:
        super().__init__()
        self.runs = runs
        self.results = runs[0]
        self.folder = folder


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore the signals that raise KeyboardInterrupt, for the length of the context.

    A second Ctrl-C must not cost the report that the first one asked for. Only the main thread can
    set handlers, so in any other this does nothing.
    """
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, *ENDING_SIGNALS):
                if signal.getsignal(number) is signal.default_int_handler:
                    previous_handler = signal.signal(number, signal.SIG_IGN)
                    stack.callback(signal.signal, number, previous_handler)
        yield


@contextmanager
def publishing(runs: Mapping[Path, Results], folder: Folder) -> Iterator[None]:
    """Write the runs' results, and one report of them all, however the context ends.

    `runs` holds the results by the folder that they go to. Ctrl-C is raised as `Interrupted`.
    """
    try:
        with _writing_at_the_end(runs, folder):
            yield
    except WriteFailed as error:
        remedy = f"make room, and finish the run with --resume --out {shell_word(str(folder.path))}"
        raise WriteFailed(f"{error}; {remedy}") from None


@contextmanager
def _writing_at_the_end(runs: Mapping[Path, Results], folder: Folder) -> Iterator[None]:
    try:
        yield
        for results in runs.values():
            results.complete = not results.pending
    except KeyboardInterrupt:
        raise Interrupted([*runs.values()], folder.path) from None
    finally:
        with uninterrupted():
            _write_files(runs, folder)


def _write_files(runs: Mapping[Path, Results], folder: Folder) -> None:
    """Write each run's results, then the report, then each run's file for pytest-benchmark."""
    for path, results in runs.items():
        save(results, path, folder)
    page = html.render(
        [storage.with_default_name(results, folder.path) for results in runs.values()]
    )
    storage.write_atomically(folder.path / REPORT, page)
    for path, results in runs.items():
        if results.kind == "compare":
            storage.write_atomically(path / BENCHMARK, benchmark_json.render(results))


def save(results: Results, path: Path, folder: Folder) -> None:
    """Save the results in `path`, with the time since the run in `folder` started."""
    results.wall_s = time.monotonic() - folder.started
    storage.save(results, path)


def add_cases(results: Results, measured_cases: Sequence[CaseResults]) -> None:
    """Add whole cases to the results, in place of any earlier tries at them, and apply the gate."""
    case_texts = {measured.case for measured in measured_cases}
    new_cells = {}
    for measured in measured_cases:
        new_cells.update({cell.id: cell for cell in measured.cells})
    # The gate runs before anything is changed, so that an interruption in it adds no half case.
    outdated_lines = _gate_lines(results, case_texts.difference(results.pending))
    gate_outcomes = [apply_gate(measured.cells, results.settings) for measured in measured_cases]

    results.cells = [new_cells.get(cell.id, cell) for cell in results.cells]
    results.distances = [pair for pair in results.distances if pair.cells[0] not in new_cells]
    results.ways = [way for way in results.ways if way.case not in case_texts]
    results.explanations = [each for each in results.explanations if each.cell not in new_cells]
    results.gate = [line for line in results.gate if line not in outdated_lines]
    results.warnings = [line for line in results.warnings if line not in outdated_lines]
    for measured, (fired, undecided) in zip(measured_cases, gate_outcomes, strict=True):
        results.distances.extend(measured.distances)
        results.ways.extend(measured.ways)
        results.explanations.extend(measured.explanations)
        results.gate.extend(fired)
        results.warnings.extend(undecided)
    results.pending = [case for case in results.pending if case not in case_texts]


def _gate_lines(results: Results, case_texts: set[str]) -> set[str]:
    """Return the failures and warnings that the gate gives for these cases as they stand."""
    lines: set[str] = set()
    for case, cells in results.by_case().items():
        if case in case_texts:
            fired, undecided = apply_gate(cells, results.settings)
            lines.update(fired, undecided)
    return lines
