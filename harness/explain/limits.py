"""The machine's limit for a cell, by the roofline model.

A call can be no quicker than its arithmetic at the CPU's peak rate, nor than moving its operands
and its result once at the memory's peak bandwidth. The longer of those two times is its limit.
A *cell* is one timed combination of a case, a contender and its settings.
"""

import os

from harness.explain.observing import LITTLE_DATA_BYTES, has_only_dense_data
from harness.model.explanation import Limit
from harness.run.cell import Measurement
from harness.run.context import Run
from harness.run.process import Process
from harness.run.worker_handle import THREAD_VARIABLES
from harness.wire.arrays import values_in
from harness.wire.observations import MeasurePeaks, Peaks

BLAS_PREFIXES = ("OPENBLAS_", "MKL_", "BLIS_", "NPY_")


def limit_of(cell: Measurement) -> Limit | None:
    """Return the limit of a cell on the CPU. A half type is given the peak of float32.

    Return None if neither its operations nor its data can be counted.
    """
    remote = cell.remote
    assert cell.first
    arrays = values_in([*remote.operands, *cell.first.outputs.values()])
    data_bytes = sum(array.nbytes for array in arrays if not array.is_text)
    if not remote.flops and (data_bytes < LITTLE_DATA_BYTES or not has_only_dense_data(cell)):
        return None
    peaks = _peaks(remote.run)
    is_double = remote.key.dtype == "float64"
    return Limit(
        peak_flops=peaks.float64_flops if is_double else peaks.float32_flops,
        peak_bytes_s=peaks.memory_bytes_s,
        operations=remote.flops,
        bytes=data_bytes,
    )


def _peaks(run: Run) -> Peaks:
    """Return the CPU's peaks. They are measured once in a run, on all its physical cores."""
    if run.pool.peaks is None:
        cores = run.machine.physical_cores or run.machine.cores
        # A variable that slows the BLAS is no limit of the machine's.
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(BLAS_PREFIXES)
        }
        environment |= dict.fromkeys(THREAD_VARIABLES, str(cores))
        with run.pool.adopt(Process(environment=environment)) as process:
            run.pool.peaks = process.ask(MeasurePeaks(cores), run.pool.start_limit_s)
    return run.pool.peaks
