"""Handlers that call a task for its outputs, and that make a cell's checks in a worker.

A handler answers one kind of request from the parent (the harness's main process) in a worker (a
framework's process). A "task" says what to call, and a "program" is a task made ready to call. A
"cell" is one task on one set of "operands" (input arrays), kept open from request to request. A
request's `stem` is how the paths of the output files are to start.

A cell is opened by its first call. It is then "probed" (called on other operands, made to expose a
fault) and timed from host arrays to host arrays, and at last is closed. The handlers for its timed
samples are in `timing`. The functions of `proofs` raise a Failure if a call's time is not that of
the work that was asked for, as when its result is on the wrong device.
"""

import gc
import random
from contextlib import nullcontext

from harness.wire import messages
from harness.wire.arrays import Outputs, Stored, store
from harness.wire.tasks import CallableTask, FunctionTask, ModelFileTask, ModelTask
from harness.worker import allocator, meters, proofs
from harness.worker.loading import LOADED_FUNCTIONS
from harness.worker.operands import Operands
from harness.worker.program import SHORTEST_S, EndToEndCall, Program, clock
from harness.worker.programs import new_program
from harness.worker.rotation import RotatingTimer
from harness.worker.state import LiveCell, State
from harness.worker.steps import StepProgram, StepTimer
from harness.worker.timer import Timer

PILOT_CALLS = 3
CALLS_BEFORE_REPLAY = 2  # PyTorch's CUDA graphs warm up in the first call, and record in the second
STEADY_STEPS = 4  # for a training step or a model: how many more are run to find the peak memory


def new_cell(
    program: Program, operands: messages.Operands, first_outputs: Outputs, rotation: Stored | None
) -> LiveCell:
    """Return a cell with the kind of timer that its program needs.

    `first_outputs` are the stored outputs of its first call. `rotation`, if given, holds the
    queries of a search, groups of which take the first operand's place one after another.
    """
    source = Operands(program, operands)
    output_sizes = [output.nbytes for output in first_outputs.values() if not output.is_text]
    # The timer uses the largest output's size to vary the address at which it is allocated.
    output_bytes = max(output_sizes, default=0)
    timer: Timer
    if rotation:
        timer = RotatingTimer(source, output_bytes, rotation)
    elif isinstance(program, StepProgram):
        timer = StepTimer(source, output_bytes)
    else:
        timer = Timer(source, output_bytes)
    return LiveCell(program, timer, first_outputs)


def resume_cell(state: State, cell_id: str) -> None:
    """Restore the settings that an open cell's operands need, such as whether float64 is allowed.

    Calls on other operands may have changed them. A cell that is not open is ignored.
    """
    cell = state.cells.get(cell_id)
    if cell:
        cell.program.prepare_for(cell.timer.source.all_files)


def evaluate(state: State, request: messages.Evaluate) -> Outputs:
    """Call a task once, outside any cell, and store its outputs."""
    is_model = isinstance(request.task, (ModelTask, ModelFileTask))
    if isinstance(request.task, FunctionTask) and not is_model:
        program = new_program(state.adapter, request.task)
    else:
        # The program is kept, so that it compiles or loads its weights once and not per call.
        key = repr(request.task)
        if key not in state.programs:
            if is_model:
                state.programs.clear()  # each would hold a copy of the weights
            state.programs[key] = new_program(state.adapter, request.task)
        program = state.programs[key]
    return store(program.run(request.operands, request.layout).outputs, request.stem)


def pilot(state: State, request: messages.Pilot) -> list[messages.CallTimes]:
    """Time a few calls at a small size, from which the parent estimates the full size's time."""
    program = new_program(state.adapter, request.task)
    return [program.run(request.operands).times for _ in range(PILOT_CALLS)]


def open_cell(state: State, request: messages.OpenCell) -> messages.FirstCall:
    """Make a cell's first call, store its outputs, and keep the cell for further requests.

    If `request.steady`, the task is a training step or a model, and a few more calls are made to
    measure the process's memory.
    """
    adapter = state.adapter
    on_gpu = adapter.settings.on_gpu
    program = new_program(adapter, request.task)
    program.opens_a_cell = True

    if on_gpu:
        adapter.reset_peak_memory()
    if program.replays_graph and not isinstance(program, StepProgram):  # which takes three steps
        _record_graph(program, request.operands)
    call = program.run(request.operands)
    device_peak = adapter.peak_memory() if on_gpu else None
    proofs.require_device(program, call.result)

    outputs = store(call.outputs, request.stem)
    cell = new_cell(program, request.operands, outputs, request.rotation)
    if not program.traits.changes_arguments:
        proofs.require_unchanged(program, call.operands, cell.timer.source.files)
    cell.timer.wait = program.cheapest_wait(call.result)
    state.cells[request.cell] = cell

    compile_s = program.compile_s
    index_bytes = program.index_bytes(call, request.operands)
    process_bytes = _steady_process_bytes(call) if request.steady else None
    return messages.FirstCall(
        outputs=outputs,
        traits=program.traits,
        times=call.times,
        compile_s=compile_s,
        index_s=call.index_s,
        setup_s=call.setup_s,
        device_peak_bytes=device_peak,
        notes=list(program.notes),
        index_bytes=index_bytes,
        process_bytes=process_bytes,
    )


def _record_graph(program: Program, operands: messages.Operands) -> None:
    """Make the calls that come before a replay, and count them as compiling.

    The output that is checked is then a replay's, as the timed ones are.
    """
    calls_s = [program.run(operands).times.call_s for _ in range(CALLS_BEFORE_REPLAY)]
    program.compile_s += sum(calls_s)


def _steady_process_bytes(call: EndToEndCall) -> int | None:
    """Return the whole process's peak memory over a few more steps, or None if it is unknown.

    Memory that only setting up and compiling needed is freed first, so it does not count.
    """
    assert call.step
    call.outputs.clear()
    gc.collect()
    if meters.reset_peak_memory() is None:
        return None
    for _ in range(STEADY_STEPS):
        call.step()
    return meters.peak_memory(idle_bytes=0)  # the whole peak, with nothing subtracted


def _release_operands(cell: LiveCell) -> None:
    """Free a cell's operands and last result, to make room for a call on other operands."""
    cell.timer.release()
    cell.timer.source.release_resident()


def probe(state: State, request: messages.Probe) -> Outputs:
    """Call an open cell's function on other operands, and store its outputs."""
    cell = state.cells[request.cell]
    _release_operands(cell)
    return store(cell.program.run(request.operands).outputs, request.stem)


def time_end_to_end(state: State, request: messages.TimeEndToEnd) -> messages.EndToEnd:
    """Time some calls from host arrays to host arrays, and check that the adapter's `wait` waits.

    Peak memory is measured on the first of these calls. The cell's very first call would not do,
    since it also pays for what a process needs only once.
    """
    cell = state.cells[request.cell]
    _release_operands(cell)
    timer, adapter = cell.timer, state.adapter
    on_gpu = adapter.settings.on_gpu
    rng = random.Random(0)  # chooses where in memory the operands are put, and not their values
    # Time spent waiting for a core could hide a `wait` that returns early, so the check needs it.
    queued_before = meters.thread_seconds_queued()

    host_peak = meters.PeakMemory()
    if on_gpu:
        adapter.reset_peak_memory()
    cell.program.around_call = host_peak
    try:
        calls = [timer.time_end_to_end(rng)]
    finally:
        cell.program.around_call = nullcontext()
    # A replay asks for no memory, so a graph's peak is the one that `open_cell` saw as it recorded.
    device_peak = adapter.peak_memory() if on_gpu and not cell.program.replays_graph else None

    deadline = clock() + request.seconds
    while len(calls) < request.least or (len(calls) < request.most and clock() < deadline):
        calls.append(timer.time_end_to_end(rng))
    timer.call_s = max(min(times.call_s for times in calls), SHORTEST_S)
    proofs.require_finished(timer, calls, meters.thread_seconds_queued() - queued_before)
    allocator.release_free_memory()  # the timing processes will need it
    return messages.EndToEnd(calls, host_peak.bytes, device_peak)


def close_cell(state: State, request: messages.CloseCell) -> None:
    """Free a cell.

    If it was the last one open, and ran a function that was passed to `harness.compare`, all such
    functions are freed too.
    """
    cell = state.cells.pop(request.cell, None)
    if cell and isinstance(cell.program.task, CallableTask) and not state.cells:
        del cell
        LOADED_FUNCTIONS.clear()
        gc.collect()  # a function and its globals form a cycle
    allocator.release_free_memory()
