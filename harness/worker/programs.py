"""Which class runs each kind of task."""

from functools import cache

from frameworks import Adapter
from harness.wire.messages import Traits
from harness.wire.tasks import (
    FunctionTask,
    MethodTask,
    ModelFileTask,
    ModelTask,
    SearchTask,
    StepTask,
    Task,
)
from harness.worker.functions import FunctionProgram
from harness.worker.models import ModelProgram
from harness.worker.program import MethodProgram, Program
from harness.worker.search import SearchProgram
from harness.worker.steps import StepProgram


@cache
def _run_once(code: str) -> None:
    exec(code, {})


def new_program(adapter: Adapter, task: Task, traits: Traits | None = None) -> Program:
    """Return the task made ready to call. `traits` are what an earlier first call showed."""
    if task.preamble:
        _run_once(task.preamble)
    match task:
        case MethodTask():
            return MethodProgram(adapter, task, traits)
        case SearchTask():
            return SearchProgram(adapter, task, traits)
        case StepTask():
            return StepProgram(adapter, task, traits)
        case ModelTask() | ModelFileTask():
            return ModelProgram(adapter, task, traits)
        case FunctionTask():
            return FunctionProgram(adapter, task, traits)
    raise TypeError(f"{task} names nothing to run")
