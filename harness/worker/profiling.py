"""Finding out where the time of a call goes. No time taken here is ever ranked.

The call is warmed up, and then run under one profiler after another:

- cProfile shows the C functions that it calls, and whether a framework's compiler runs again;
- a framework's own profiler, where its adapter offers one, shows the framework's operations;
- line_profiler shows the user's own lines;
- a trace of every line shows how much of the time is Python going round a loop.
"""

import cProfile
import random
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from types import CodeType
from typing import Any

import numpy as np

from frameworks import Adapter, Operation
from harness.wire.observations import Cost, Profile, ProfileCall, TimeTinyCall
from harness.wire.tasks import FunctionTask
from harness.worker import allocator
from harness.worker.cells import new_cell
from harness.worker.knowledge import adapters_in_use, built_in_classes
from harness.worker.line_costs import (
    LEAST_SHARE,
    count_lines,
    is_users_code,
    line_costs,
    python_loop,
)
from harness.worker.program import clock
from harness.worker.programs import new_program
from harness.worker.state import State
from harness.worker.timer import Timer

PROFILED_S = 0.05  # each profiler sees about this much of the calls, or else one call
MOST_PROFILED_CALLS = 50
MOST_COSTS = 6
TINY_SIDE = 2
MOST_OVERHEAD_S_A_LINE = 2e-5  # for each line of Python that a call runs, a library's included


def profile_call(state: State, request: ProfileCall) -> Profile:
    classes = built_in_classes()
    program = new_program(state.adapter, request.task, request.traits)
    program.keeps_hosts = True
    timer = new_cell(program, request.operands, {}, None).timer
    timer.warm_up(random.Random(0))
    calls = min(max(int(PROFILED_S / timer.call_s), 1), MOST_PROFILED_CALLS)
    call_s = _median_call_s(timer, calls)
    adapters = adapters_in_use(state.adapter, classes)

    functions = cProfile.Profile()
    profiled_s = 0.0
    for _ in range(calls):
        timer.bound_call()  # it loads new arguments if the last call changed them, unprofiled
        profiled_s += functions.runcall(timer.run, 1)
    entries = functions.getstats()
    c_functions = _costs(_c_functions(entries), calls, profiled_s)
    operations = _framework_operations(adapters, timer, calls)
    copying = {name for adapter in adapters for name in adapter.copying_operations}
    # A copy that a framework reports may be inside a C function, so the two are not added up.
    copies = max(
        ([cost for cost in costs if cost.name in copying] for costs in (operations, c_functions)),
        key=lambda costs: sum(cost.share for cost in costs),
    )

    is_users = isinstance(request.task, FunctionTask)
    python_code = [entry.code for entry in entries if isinstance(entry.code, CodeType)]
    own_code = [code for code in python_code if is_users and is_users_code(code)]
    lines = line_costs(own_code, request.task, timer, calls)
    loop = python_loop(timer, call_s)
    page_faults = _page_fault_share(timer, calls) if request.try_keeping_memory else None
    return Profile(
        lines[:MOST_COSTS],
        (operations or c_functions)[:MOST_COSTS],
        copies,
        min(_compiling_s(adapters, entries) / profiled_s, 1.0),
        loop,
        page_faults,
    )


def _median_call_s(timer: Timer, calls: int) -> float:
    batches = 5 if timer.call_s < PROFILED_S else 1
    batch_size = max(calls // batches, 1)
    return median(timer.run(batch_size) for _ in range(batches)) / batch_size


def _costs(operations: Sequence[Operation], calls: int, total_s: float) -> list[Cost]:
    """Return the operations that matter as shares of `total_s`, from the most costly."""
    costs = [
        Cost(operation.name, operation.count / calls, min(operation.seconds / total_s, 1.0))
        for operation in operations
        if operation.seconds >= LEAST_SHARE * total_s
    ]
    return sorted(costs, key=lambda cost: -cost.share)


def _c_functions(entries: Sequence[Any]) -> list[Operation]:
    """Return cProfile's entries for functions written in C. It does not see operators like `@`."""
    operations = []
    for entry in entries:
        if not isinstance(entry.code, str):
            continue
        # "<method 'astype' of 'numpy.ndarray' objects>", or "<built-in method numpy.array>".
        method = re.fullmatch(r"<method '(\w+)' of '(?:.*\.)?(\w+)' objects>", entry.code)
        name = f"{method[2]}.{method[1]}" if method else entry.code.strip("<>").split()[-1]
        operations.append(Operation(name, entry.callcount, entry.inlinetime))
    return operations


def _framework_operations(adapters: Sequence[Adapter], timer: Timer, calls: int) -> list[Cost]:
    """Return the operations that the first framework's profiler to see any has seen."""
    total_s = 0.0

    def make_calls() -> None:
        nonlocal total_s
        total_s = timer.run(calls)

    for adapter in adapters:
        if operations := adapter.profile_operations(make_calls):
            return _costs(operations, calls, total_s)
    return []


def _compiling_s(adapters: Sequence[Adapter], entries: Sequence[Any]) -> float:
    """Return the time that cProfile saw inside the frameworks' compilers."""
    compilers = {name for adapter in adapters for name in adapter.compiler_functions}
    return sum(
        entry.totaltime
        for entry in entries
        if isinstance(entry.code, CodeType)
        and f"{Path(entry.code.co_filename).name}:{entry.code.co_name}" in compilers
    )


def _page_fault_share(timer: Timer, calls: int) -> float:
    """Return the share of a call's time that goes once freed memory is kept for the next call."""
    usual_s = _median_call_s(timer, calls)
    allocator.keep_freed_memory(allocator.AMPLE_KEPT_BYTES)
    timer.run(2)  # these grow the heap
    return max(1 - _median_call_s(timer, calls) / usual_s, 0.0)


def time_tiny_call(state: State, request: TimeTinyCall) -> float | None:
    """Return the seconds of a call that has almost no data, which is its fixed cost.

    Return None if it is too long to be only that: the function then has data of its own.
    """
    program = new_program(state.adapter, request.task, request.traits)
    hosts = [program.read(file) for file in program.prepare_for(request.operands)]
    for position, host in enumerate(hosts):
        if isinstance(host, np.ndarray):  # a sparse matrix stays whole
            hosts[position] = np.array(host[(slice(TINY_SIDE),) * host.ndim])
    call = program.bind(program.upload_all(hosts))
    wait = program.cheapest_wait(call())

    def time_one_call() -> float:
        start = clock()
        result = call()
        if wait:
            wait(result)
        return clock() - start

    times, until = [], clock() + PROFILED_S
    while clock() < until:
        times.append(time_one_call())
    # On a GPU, waiting is part of a call's fixed cost.
    lines = count_lines(time_one_call if state.adapter.settings.on_gpu else call)
    is_overhead = median(times) <= max(lines, 1) * MOST_OVERHEAD_S_A_LINE
    return median(times) if is_overhead else None
