"""The processes in which one cell is timed.

A time is to be what a plain script would measure. So a cell is timed in fresh processes, one after
another, that do only what such a script does. Each is a fork of a *template*: a process that has
imported the framework and the function, and has run nothing. Where forking is not safe, each is
started from the beginning.

Two kinds of cell are timed *in place*, in the worker that checked them. On a GPU a second process
would need a second share of the card. An approximate index differs from build to build, so only
the one that was judged may be timed.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.model.results import KEPT_BYTES
from harness.run.process import Process
from harness.run.workers import Worker
from harness.wire import messages
from harness.wire.arrays import Outputs
from harness.wire.messages import R
from harness.wire.tasks import FunctionTask, SearchTask, StepTask

MOST_LAST_OUTPUTS = 4  # of those that differ from the first in any bit: each has to be judged


@dataclass
class TimingProcesses:
    """One process is alive at a time. It is started by `start`, and ended by `end_process`."""

    worker: Worker
    load: messages.LoadFunction
    begin: messages.StartTiming
    """With a layout and a setting of the allocator that `start` replaces."""
    limit_s: Callable[[float], float]
    """Gives the seconds that a request of so many calls may take."""
    stem: Callable[[], str]
    process: Process | None = None
    template: Process | None = None
    can_have_template: bool = True
    """False once loading the function has been seen to start threads."""
    last_outputs: list[Outputs] = field(default_factory=list)
    """What its processes returned in their last calls, unless that had the first call's bits."""

    @property
    def running(self) -> bool:
        return bool(self.process and self.process.alive)

    def ask(self, request: messages.Request[R], calls: float = 1) -> R:
        assert self.process
        return self.process.send(request)(self.limit_s(calls))

    def start(self, layout: int, keep_memory: bool) -> float:
        """Start the next process. Return the seconds that a further one can be expected to take."""
        pool, task = self.worker.pool, self.load.task
        start = time.perf_counter()
        # A built-in method is ready as soon as its framework is, so the worker's template serves.
        if (
            self.can_have_template
            and not self.template
            and (isinstance(task, FunctionTask) or task.mode != "eager")
        ):
            self.template = self._with_function()
        forking = time.perf_counter()
        if not self.template:
            self.process = self._with_function()
        elif forked := self.template.fork():
            self.process, start = pool.adopt(forked), forking
        else:
            self.process, self.template, self.can_have_template = self.template, None, False
        self.begin.layout, self.begin.kept_bytes = layout, KEPT_BYTES if keep_memory else 0
        # Compiling, building an index and setting up are given the time that importing is.
        is_prepared = task.mode != "eager" or isinstance(task, (SearchTask, StepTask))
        extra_s = pool.start_limit_s if is_prepared else 0.0
        self.process.send(self.begin)(
            self.limit_s(self.begin.MOST_CALLS) + self.begin.MOST_WARM_S + extra_s
        )
        return time.perf_counter() - start

    def _with_function(self) -> Process:
        process = self.worker.fresh_process()
        try:
            process.send(self.load)(self.worker.pool.start_limit_s)
        except BaseException:
            process.close()
            raise
        return process

    def keep_last_output(self, is_last: bool) -> None:
        """Keep what the process returned last, to be judged.

        A step's output takes a new set-up, so only the last process is asked for that.
        """
        has_room = len(self.last_outputs) < MOST_LAST_OUTPUTS
        if self.running and (is_last or (has_room and not isinstance(self.load.task, StepTask))):
            request = messages.FetchLastOutput(self.begin.cell, self.stem())
            if outputs := self.ask(request, 2):
                self.last_outputs.append(outputs)

    def end_process(self) -> None:
        if self.process:
            self.process.close()

    def close(self) -> None:
        """End the template too. A later `start` makes another."""
        self.end_process()
        if self.template:
            self.template.reap_forks()
            self.template.close()
        self.template, self.can_have_template = None, True
