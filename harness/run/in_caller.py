"""Running the worker's code in the caller's own process, for functions that no worker can have.

The *caller* is the user's process that called `harness.compare`. If one of its functions cannot be
sent to a worker, all of the case's cells are run in the caller, so that they share one allocator
and one garbage collector. A worker is paused while another is timed, but the caller cannot be. So
before each turn, the threads that the last turn left spinning are given time to stop.

A *worker* is a child process that runs one framework. A *cell* is one function run on one input
(its *case*), and a *turn* is one timed sample of a cell. The *adapters* are the harness's plugins
for frameworks, in its package `frameworks`.
"""

import importlib.util
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from threadpoolctl import threadpool_limits

from harness.run.machine import CPU_TICK_S, physical_cores
from harness.run.memory_watcher import MemoryWatcher
from harness.run.process import Process, unwrap_reply
from harness.wire import messages
from harness.wire.errors import Failure
from harness.wire.messages import R

OUR_ADAPTERS = Path(__file__).parents[2] / "frameworks" / "__init__.py"

# Other threads are at rest if they use under this share of a core during a sleep of WATCH_S.
IDLE_SHARE = 0.1
WATCH_S = max(0.01, 2 * CPU_TICK_S)
# The longest wait for that. OpenBLAS's threads spin for about 0.1 s, and Intel OpenMP's for 0.2 s.
PATIENCE_S = 0.5
MOST_FAILED_WAITS = 3  # after these, each turn checks the threads once and does not wait

# The modules of our `frameworks` package, kept here while the caller's package has that name.
_OUR_MODULES: dict[str, ModuleType] = {}


def _pop_frameworks_modules() -> dict[str, ModuleType]:
    """Remove the package `frameworks` and its submodules from `sys.modules`, and return them."""
    names = [name for name in sys.modules if name.partition(".")[0] == "frameworks"]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def _our_adapters() -> Iterator[None]:
    """Make `import frameworks` give our adapters, even if the caller has a package of that name."""
    visible = importlib.util.find_spec("frameworks")
    if visible and visible.origin and Path(visible.origin).resolve() == OUR_ADAPTERS.resolve():
        yield
        return
    callers_modules = _pop_frameworks_modules()
    sys.modules.update(_OUR_MODULES)
    try:
        if not _OUR_MODULES:
            spec = importlib.util.spec_from_file_location("frameworks", OUR_ADAPTERS)
            assert spec and spec.loader
            module = importlib.util.module_from_spec(spec)
            sys.modules["frameworks"] = module
            spec.loader.exec_module(module)
        yield
    finally:
        _OUR_MODULES.update(_pop_frameworks_modules())
        sys.modules.update(callers_modules)


class OtherThreads:
    """Watches the threads of this process, other than the one that makes the calls."""

    def __init__(self) -> None:
        self.last_cell: str | None = None
        """The id of the cell that took the latest turn."""
        self.failed_waits = 0
        """How often the threads were still running at the end of a wait."""

    def wait_before(self, cell: str) -> bool:
        """Wait for the threads to stop before a turn, and return whether they did.

        `cell` is the id of the cell whose turn it is.
        """
        if cell == self.last_cell and not self.failed_waits:
            return True  # any threads that still run are this cell's own
        self.last_cell = cell
        patience_s = PATIENCE_S if self.failed_waits < MOST_FAILED_WAITS else 0
        deadline = time.perf_counter() + patience_s
        while not self._are_at_rest():
            if time.perf_counter() > deadline:
                self.failed_waits += 1
                return False
        return True

    def _are_at_rest(self) -> bool:
        """Sleep briefly, and return whether the process used next to no CPU time meanwhile."""
        wall_before, cpu_before = time.perf_counter(), time.process_time()
        time.sleep(WATCH_S)
        cpu_s = time.process_time() - cpu_before
        return cpu_s < IDLE_SHARE * (time.perf_counter() - wall_before)


class InCaller(Process):
    """A stand-in for a worker's process, which answers each request in the thread that asks.

    It starts no process, so only `send`, `ask`, `close` and `alive` may be used. It cannot
    interrupt a call, so time limits are ignored.
    """

    def __init__(self, threads: int, other_threads: OtherThreads) -> None:
        with _our_adapters():
            from harness.worker import meters
            from harness.worker.server import answer
            from harness.worker.state import State

        self.memory_watcher = MemoryWatcher()
        self.meters = meters
        self.answer = answer
        """The function with which a real worker answers a request."""
        self.state = State(started=time.perf_counter())
        self.threads = threads
        """The number of threads to which BLAS and OpenMP are held during a request."""
        self.other_threads = other_threads
        self.alive = True

    def send(self, request: messages.Request[R]) -> Callable[[float], R]:
        """Answer the request now, and return a function that gives the answer.

        That function takes a time limit in seconds, as `Process.send`'s does, and ignores it.
        """
        if isinstance(request, messages.TakeTurn):
            value: Any = self._take_turn(request)
        else:
            value = self._run(request)
        return lambda limit_s: cast(R, value)

    def _take_turn(self, request: messages.TakeTurn) -> messages.Turn:
        """Wait for other threads to stop, take the turn, and record in it how the wait went."""
        start = time.perf_counter()
        is_quiet = self.other_threads.wait_before(request.cell)
        waited_s = time.perf_counter() - start
        return replace(self._run(request), setup_s=waited_s, beside_threads=not is_quiet)

    def _run(self, request: messages.Request[R]) -> R:
        """Run the worker's handler of a request, and return its value or raise Failure."""
        is_loading = isinstance(request, (messages.LoadAdapter, messages.ImportFramework))
        self.meters.ask_memory_watcher = self.memory_watcher.answer
        try:
            with ExitStack() as stack:
                stack.callback(self.memory_watcher.stop)
                if is_loading:
                    stack.enter_context(_our_adapters())
                elif self.threads != physical_cores():
                    stack.enter_context(threadpool_limits(self.threads))
                reply = self.answer(self.state, request)
        except SystemExit:
            raise Failure("error", "it called exit()") from None
        finally:
            if not is_loading:  # a check may have switched float64 on, in the caller's framework
                self.state.adapter.allow_float64(False)
        return cast(R, unwrap_reply(reply))

    def close(self) -> None:
        self.alive = False
        self.state.cells.clear()
