"""The processes in which one cell is timed. A cell is one implementation run on one case.

A cell is first called in its *worker*, a long-lived process of its framework, and that *first
output* is checked. But a time is to be what a plain script would measure. So the cell is timed in
fresh processes, one after another, that do only what such a script does. Each is a fork of a
*template*: a process that has imported the framework, and has run nothing. The worker keeps one. A
cell whose function takes work to load has its own, with the function loaded. Where forking is not
safe, each process is started from the beginning.

Three kinds of cell have no such processes, and are timed where they were checked. On a GPU a second
process would need a second share of the card. An approximate index differs from build to build, so
only the one that was checked may be timed. And a function that cannot run in a worker stays in the
process that called `harness.compare`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.model.key import EAGER
from harness.model.results import KEPT_BYTES
from harness.run.process import Process
from harness.run.worker_handle import Worker
from harness.wire import messages
from harness.wire.arrays import Outputs
from harness.wire.messages import R
from harness.wire.tasks import FunctionTask, SearchTask, StepTask

# The most outputs that are kept from processes before the last. Each has to be checked.
MOST_LAST_OUTPUTS = 4
# Fetching the last output may call the function again. It is allowed the time of this many calls.
FETCH_CALLS = 2


@dataclass
class TimingProcesses:
    """The series of fresh processes that time one cell.

    One of them is alive at a time. It is started by `start`, and ended by `end_process`.
    """

    worker: Worker
    """The cell's worker, which supplies processes that have imported the framework."""
    load_request: messages.LoadFunction
    start_request: messages.StartTiming
    """The request that loads the inputs and warms the function up. `start` completes it."""
    limit_s: Callable[[float], float]
    """Takes the number of calls that a request makes, and returns its time limit in seconds."""
    new_stem: Callable[[], str]
    """Returns a new path, without an ending, from which to name the files of outputs."""
    process: Process | None = None
    template: Process | None = None
    """The cell's own template, with its function loaded, if it has one."""
    can_have_template: bool = True
    """False once a template has refused to fork, as when loading the function starts threads."""
    last_outputs: list[Outputs] = field(default_factory=list)
    """What its processes returned in their last calls, where that differs from the first output."""

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.alive

    @property
    def _compiles(self) -> bool:
        return self.load_request.task.mode != EAGER

    @property
    def _needs_own_template(self) -> bool:
        """Whether the function is compiled or the user's, and so is worth loading only once."""
        return self._compiles or isinstance(self.load_request.task, FunctionTask)

    @property
    def _has_slow_start(self) -> bool:
        """Whether each process must compile, build an exact index or set up a stateful step."""
        return self._compiles or isinstance(self.load_request.task, (SearchTask, StepTask))

    def ask(self, request: messages.Request[R], calls: float = 1) -> R:
        """Send a request to the current process, with the time limit for `calls` calls."""
        assert self.process
        return self.process.ask(request, self.limit_s(calls))

    def start(self, layout: int, keep_memory: bool) -> float:
        """Start the next process. Return the seconds that a further one can be expected to take.

        `layout` is the seed that decides where its arrays lie in memory. With `keep_memory`, glibc
        keeps what the process frees, so that the cell can be timed without repeated page faults.
        """
        pool = self.worker.pool
        started = time.perf_counter()
        if self._needs_own_template and self.can_have_template and not self.template:
            self.template = self._new_process_with_function()
        template_ready = time.perf_counter()

        if not self.template:
            self.process = self._new_process_with_function()
        elif fork := self.template.fork():
            self.process = pool.adopt(fork)
            started = template_ready  # a further process will not pay for the template again
        else:  # the template cannot be forked, so it is timed itself
            self.process = self.template
            self.template = None
            self.can_have_template = False

        request = self.start_request
        request.layout = layout
        request.kept_bytes = KEPT_BYTES if keep_memory else 0
        # Warming up takes a few calls of a slow function, or a fixed time of a quick one.
        limit_s = self.limit_s(request.MOST_CALLS) + request.MOST_WARM_S
        if self._has_slow_start:
            limit_s += pool.start_limit_s  # as long as importing is allowed
        self.process.ask(request, limit_s)
        return time.perf_counter() - started

    def _new_process_with_function(self) -> Process:
        process = self.worker.fresh_process()
        try:
            process.ask(self.load_request, self.worker.pool.start_limit_s)
        except BaseException:
            process.close()
            raise
        return process

    def keep_last_output(self, is_last: bool) -> None:
        """Keep the current process's last output for checking, if it differs from the first output.

        This catches a function that is right at first and wrong later. The cell's last process
        (`is_last`) is always asked. Earlier ones are asked until MOST_LAST_OUTPUTS are kept, but
        not if the cell is a stateful step, such as a training step: to give an output that can be
        checked, a step must be set up again from the start.
        """
        if not self.running:
            return
        is_full = len(self.last_outputs) >= MOST_LAST_OUTPUTS
        is_step = isinstance(self.load_request.task, StepTask)
        if not is_last and (is_full or is_step):
            return
        request = messages.FetchLastOutput(self.start_request.cell, self.new_stem())
        if outputs := self.ask(request, calls=FETCH_CALLS):
            self.last_outputs.append(outputs)

    def end_process(self) -> None:
        """End the current process, and keep the template."""
        if self.process:
            self.process.close()

    def close(self) -> None:
        """End the current process and the template. A later `start` makes another template."""
        self.end_process()
        if self.template:
            self.template.reap_forks()
            self.template.close()
        self.template = None
        self.can_have_template = True
