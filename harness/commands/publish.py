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
            for number in (signal.SIGINT, signal.SIGTERM):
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
    """A case enters the results whole or not at all."""
    measured = {cell.id: cell for cell in cells}
    results.cells = [measured.get(cell.id, cell) for cell in results.cells]
    results.distances += apart
    results.ways += slow
    if results.settings.fail_slower is not None:
        fired, undecided = apply_gate(cells, results.settings.fail_slower)
        results.gate += fired
        results.warnings += undecided
    results.pending.remove(cells[0].case)
    results.wall_s = time.monotonic() - folder.started
    storage.save(results, folder.path)
