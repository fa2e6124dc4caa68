"""The publish stage: results saved case by case, and a report however the run ends."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.model import storage
from harness.model.results import Cell, Distance, Pitfall, Results
from harness.run.folder import BENCHMARK, REPORT, Folder
from harness.stats.gate import apply_gate
from harness.views import benchmark_json, html
from harness.wire.errors import ENDING_SIGNALS


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. What had finished is in `results`, and is written to `folder`."""

    def __init__(self, results: Results, folder: Path) -> None:
        super().__init__()
        self.results, self.folder = results, folder


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A second Ctrl-C must not cost the report that the first one asked for."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, *ENDING_SIGNALS):
                if signal.getsignal(number) is signal.default_int_handler:
                    stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield


@contextmanager
def publishing(results: Results, folder: Folder) -> Iterator[None]:
    """Whatever happens inside, `results` are written with their views."""
    try:
        yield
        results.complete = True
    except KeyboardInterrupt:
        raise Interrupted(results, folder.path) from None
    finally:
        results.wall_s = time.monotonic() - folder.started
        with _uninterrupted():
            storage.save(results, folder.path)
            storage.write_atomically(folder.path / REPORT, html.render([results]))
            if results.kind == "compare":
                storage.write_atomically(folder.path / BENCHMARK, benchmark_json.render(results))


def add_case(
    results: Results, folder: Folder, cells: list[Cell], apart: list[Distance], slow: list[Pitfall]
) -> None:
    """A case enters the results whole or not at all, in place of any earlier try at it."""
    case, measured = cells[0].case, {cell.id: cell for cell in cells}
    fired, passed = apply_gate(cells, results.settings)
    earlier = [] if case in results.pending else results.by_case()[case]
    outdated = {line for lines in apply_gate(earlier, results.settings) for line in lines}
    results.cells = [measured.get(cell.id, cell) for cell in results.cells]
    results.distances = [d for d in results.distances if d.cells[0] not in measured] + apart
    results.ways = [each for each in results.ways if each.case != case] + slow
    results.gate = [line for line in results.gate if line not in outdated] + fired
    results.warnings = [line for line in results.warnings if line not in outdated] + passed
    results.pending = [each for each in results.pending if each != case]
    results.wall_s = time.monotonic() - folder.started
    storage.save(results, folder.path)
