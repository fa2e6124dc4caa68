"""Timing the user's own lines of a call: with line_profiler, and by tracing for a Python loop."""

import gc
import linecache
import os
import re
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any

from harness.wire.observations import Cost, Loop
from harness.wire.paths import INSTALLED
from harness.wire.tasks import CallableTask, FileTask, Task
from harness.worker.program import clock
from harness.worker.timer import Timer

LEAST_SHARE = 0.01  # of a call's time, for a line or an operation to be listed
# A step of Python that takes longer than this is a library's work, and no cost of looping.
LONGEST_PYTHON_STEP_S = 5e-5
# A shorter step may be a small product, so no more than this of each line is put down to Python.
MOST_PYTHON_S_A_LINE = 3e-6
# A line that runs this often in a call is in a loop. A library's own helpers are called hundreds of
# times by code that has none, so its lines need a higher count.
LOOP_COUNT = 100
LIBRARY_LOOP_COUNT = 2000

_ROOT = Path(__file__).parents[2]
SHIPPED_MODELS = str(_ROOT / "harness" / "workloads" / "classifiers") + os.sep
NOT_THE_USERS = (
    str(_ROOT / "harness") + os.sep,
    str(_ROOT / "frameworks") + os.sep,
    sysconfig.get_path("stdlib"),
    "<frozen",
)


def is_users_code(code: CodeType) -> bool:
    """Return whether code is neither Python's own, nor an installed package's, nor ours."""
    file = code.co_filename
    if file.startswith(SHIPPED_MODELS):  # they stand for a user's models
        return True
    return not file.startswith(NOT_THE_USERS) and INSTALLED.isdisjoint(Path(file).parts)


def _place(file: str, function: str, line: int) -> str:
    """Name a line by its file, or by its function if that was pickled and so has no file."""
    return f"{function} line {line}" if file.startswith("<") else f"{Path(file).name}:{line}"


def line_costs(codes: Sequence[CodeType], task: Task, timer: Timer, calls: int) -> list[Cost]:
    """Return the lines of this code, from the most costly. Each includes whatever it calls."""
    try:
        from line_profiler import LineProfiler
    except ImportError:  # another contender's interpreter need not have it
        return []
    # The profiler takes functions, and swaps their code for a copy that it can recognise.
    referrers = gc.get_referrers(*codes) if codes else []
    code_of = {each: each.__code__ for each in referrers if isinstance(each, FunctionType)}
    if not code_of:
        return []
    profiler = LineProfiler()
    try:
        for function in code_of:
            profiler.add_function(function)
        total_s = profiler.runcall(timer.run, calls)
        stats = profiler.get_stats()
    finally:
        for function, code in code_of.items():
            function.__code__ = code

    by_start = {(code.co_filename, code.co_firstlineno): code for code in code_of.values()}
    costs = []
    for (file, first_line, _), timings in stats.timings.items():
        code = by_start[file, first_line]
        for line, hits, ticks in timings:
            share = min(ticks * stats.unit / total_s, 1.0)
            if share >= LEAST_SHARE:
                text = _quotable_text(task, code, line, codes)
                costs.append(Cost(_place(file, code.co_name, line), hits / calls, share, text))
    return sorted(costs, key=lambda cost: -cost.share)


def _quotable_text(task: Task, code: CodeType, line: int, codes: Sequence[CodeType]) -> str:
    """Return a line's text if the report shows it anyway. Any other code may hold a password.

    `codes` is all of the user's code that ran.
    """
    if isinstance(task, FileTask) and code.co_filename == task.file:
        return linecache.getline(task.file, line).strip()
    if not isinstance(task, CallableTask):
        return ""
    # The compared function is known only by its source, so look for the code that has its name.
    source = task.pickled.source
    defined = re.search(r"^(?:async )?def (\w+)", source, re.MULTILINE)
    name = defined[1] if defined else "<lambda>"
    if code.co_name != name or [other.co_name for other in codes].count(name) > 1:
        return ""
    offset = line - code.co_firstlineno
    return "".join(source.splitlines()[offset : offset + 1]).strip()


def count_lines(call: Callable[[], Any]) -> int:
    """Make a call, and return how many lines of Python it ran, in any module."""
    count = 0

    def trace(frame: FrameType, event: str, argument: object) -> Callable[..., Any]:
        nonlocal count
        if event == "line":
            count += 1
        return trace

    earlier_trace = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(earlier_trace)
    return count


def python_loop(timer: Timer, call_s: float) -> Loop | None:
    """Return the line that runs most often in a call, if that is often enough to be a loop.

    Tracing slows every short step of Python, and so cannot time those. But it leaves the long steps
    as they are, and the rest of `call_s`, an untraced call's time, is then the short ones'.
    """
    counts: Counter[tuple[CodeType, int]] = Counter()
    long_steps_s, last_event = 0.0, clock()

    def trace(frame: FrameType, event: str, argument: object) -> Callable[..., Any]:
        nonlocal long_steps_s, last_event
        step_s = clock() - last_event
        if step_s > LONGEST_PYTHON_STEP_S:
            long_steps_s += step_s
        if event == "line":
            counts[frame.f_code, frame.f_lineno] += 1
        last_event = clock()
        return trace

    call, wait = timer.bound_call(), timer.wait
    earlier_trace = sys.gettrace()
    last_event = clock()
    sys.settrace(trace)
    try:
        result = call()
        if wait:
            wait(result)
    finally:
        sys.settrace(earlier_trace)
    long_steps_s += clock() - last_event
    if timer.source.program.traits.changes_arguments:
        timer.release()

    by_count = counts.most_common()
    in_loops = [(key, n) for key, n in by_count if n >= LOOP_COUNT and is_users_code(key[0])]
    in_loops += [(key, n) for key, n in by_count if n >= LIBRARY_LOOP_COUNT]
    if not in_loops:
        return None
    (code, line), count = in_loops[0]
    python_s = min(call_s - long_steps_s, sum(counts.values()) * MOST_PYTHON_S_A_LINE)
    share = max(python_s / call_s, 0.0)
    return Loop(_place(code.co_filename, code.co_name, line), count, share)
