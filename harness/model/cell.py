"""The models of results.json that describe one cell and what was measured of it.

A *case* is a workload at one size, and a *contender* is a framework under a label, which runs in
*worker* processes. A *turn* is one timed sample of a cell, and a *round* gives each cell of a case
one turn. The *reference* is the trusted answer against which outputs are checked. ε is a dtype's
machine epsilon.
"""

# Pydantic copies a mutable default for each instance, so the lists and dicts below are safe.
# ruff: noqa: RUF012

from typing import Annotated, Final, Literal

from pydantic import Field

from harness.model.record import Record
from harness.model.serving import Serving
from harness.wire.errors import Status

FAILURES: Final = frozenset({"mismatch", "invalid", "error", "timeout"})  # these fail the run
Verdict = Literal["faster", "slower", "tie", "unsure"]
Parameters = dict[str, int | float | str]
Seconds = Annotated[float, Field(gt=0)]


class Versus(Record):
    """The comparison of one cell's time with that of another cell, its baseline."""

    baseline: str
    """The id of the baseline cell."""
    ratio: float
    """The cell's `median_s` divided by the baseline's, so a ratio above 1 means slower."""
    low: float
    """The low end of the ratio's 99% interval, which allows for differences between processes.
    With fewer than 8 rounds, the interval rests on the extremes seen."""
    high: float
    """The high end of that interval."""
    verdict: Verdict
    """What the interval shows about the cell, relative to the baseline."""
    rounds: int
    """The number of rounds behind the interval, or 0 if the two cells were timed apart."""
    doubt: str | None = None
    """The reason for an `unsure` verdict, with its remedy. It is null for any other verdict."""


class Agreement(Record):
    """The outcome of checking a cell's output against the reference."""

    method: str
    """A description of what was checked, and against what."""
    error: float | None = None
    """The largest absolute difference from the reference."""
    error_eps: float | None = None
    """The largest difference in units of ε·(|A|·|B|), for operands A and B and the dtype's ε."""
    bound_used: float | None = None
    """The largest share of its error bound that any element used. Over 1 is a mismatch."""
    bits: int | None = None
    """The number of significand bits that were really used, as shown by an extra input that is
    made to expose lost precision."""
    checks: dict[str, bool] = {}
    """Whether each check that ran has passed, by name (bound, exact, precision, last)."""
    recall: float | None = None
    """For cosine_topk, the share of the neighbours returned that are also neighbours in the
    unrounded data."""
    recall_queries: int | None = None
    """The number of queries over which `recall` was measured."""
    split_sums: bool = False
    """Whether the output passed only the wider checks that allow for a library that adds up the
    chunks of a sum in a half-precision type."""
    unchecked: str | None = None
    """A note of which outputs could not be checked and why, or null if all were checked. If none
    could be, `checks` is empty."""
    accept: str | None = None
    """The user's --accept rule, if that is what judged the output."""
    measured: dict[str, float] = {}
    """The figures that the --accept rule looks at, by name: the least `cosine`, the `top1` share
    and the `largest difference`."""


class Phases(Record):
    """The seconds that a cell spent on things other than its steady, repeated call."""

    import_s: float
    """The time to import and configure the framework, which each worker does once."""
    import_alone: bool = True
    """Whether nothing else was being imported at the time. Other imports make `import_s` longer."""
    startup_s: float
    """The time that the worker's very first upload and call took beyond a repeat of them."""
    first_call_s: float
    """The time of this cell's first call, including whatever it compiled."""
    upload_s: float
    """The time to copy the inputs to the device."""
    download_s: float
    """The time to copy the output back to the host."""
    end_to_end_s: float
    """The time of a call from host array to host array: the median of `end_to_end_samples_s`."""
    end_to_end_samples_s: list[float]
    """The times of the separate calls from host array to host array."""
    one_off_s: float
    """The time of a script that makes one call: import, start-up, first upload, first call and
    download."""
    compile_s: float | None = None
    """In a compiled mode, the time of compiling and the first call, less that of one later call."""
    index_s: float | None = None
    """For cosine_topk, the time to upload the corpus and build the index."""
    setup_s: float | None = None
    """For a workload file with SETUPS, the time to build the model and whatever else a step
    needs. For a model, the time to load it."""


class Latency(Record):
    """The times of single calls from host array to host array, as a service makes them."""

    calls: int
    """The number of calls that were timed."""
    p50_s: float
    """The median time of a call."""
    p99_s: float | None
    """The 99th percentile, or null if there were fewer than 100 calls."""


class Clocks(Record):
    """An NVIDIA card's clock speeds, read after each of a cell's turns. Null means unknown."""

    sm_mhz: float | None
    """The median clock of the card's streaming multiprocessors (SMs)."""
    lowest_sm_mhz: int | None
    """The lowest SM clock that was read."""
    rated_sm_mhz: int | None
    """The highest SM clock that the card is rated for."""
    memory_mhz: float | None
    """The median memory clock."""
    throttled: float
    """The share of the readings in which the driver was holding the card back."""
    throttled_by: str | None
    """The driver's reason for holding it back."""


class Sketch(Record):
    """A summary of an output in a few numbers, by which it is compared with another machine's."""

    shape: list[int]
    sums: list[float]
    """Sums that each cover a part of the finite elements. The elements are first given
    pseudo-random signs, which are the same on every machine."""
    not_finite: int
    """A checksum of the positions and kinds of the NaNs and infinities."""
    leeway: float
    """The Euclidean distance by which rounding may have moved the vector of `sums`."""


class Cell(Record):
    """One case run by one contender, with one implementation, device, dtype, mode and threading."""

    id: str
    """A name that is unique in the run, and the same for the same cell in another run."""
    case: str
    """The case as the command line takes it, such as matmul:256. A case's cells share rounds."""
    contender: str
    """The contender's label."""
    contender_name: str | None = None
    """The contender's `display_name`. If it is null, reports use the label."""
    case_name: str | None = None
    """The case in words, such as "256 × 256 product". If it is null, reports use `case`."""
    workload: str
    shape: list[int]
    params: Parameters
    dtype: str
    device: str
    mode: str
    threads: int
    implementation: str | None = None
    """The implementation's name, or null where the contender has only one."""
    machine: str | None = None
    """The name of the cluster's machine that measured the cell, or null in a local run."""
    subject: str | None = None
    """For a user's function, a hash of its name (or a lambda's code) and of its arguments, leaving
    out their data. Cells that differ in it are not compared between runs."""
    status: Status
    reason: str | None = None
    """The cause of a status other than `ok`, with the remedy if there is one."""
    samples_s: list[Seconds] = []
    """The time of one call, as measured in each of the cell's turns."""
    rounds: list[int] = []
    """The round in which each sample was taken."""
    processes: list[int] = []
    """The process that took each sample, counted from 1. It is empty if the run's `timing` method
    is below 3."""
    calls_per_sample: int | None = None
    """The number of calls that were timed together in each turn."""
    median_s: Seconds | None = None
    """The typical time of a call, with the drift between the rounds of its case taken out. It is
    null unless the status is `ok`."""
    queued_call_s: float | None = None
    """On a GPU, the time of a call when many are queued and then waited for once."""
    projected_s: float | None = None
    """A skipped cell's time for one call, projected from a smaller size and not measured."""
    operations: float | None = None
    """The textbook count of the case's operations, by which sizes are ordered. It is null where the
    count is not known."""
    gflops: float | None = None
    """The nominal rate: the textbook operation count over `median_s`, in billions a second."""
    versus: Versus | None = None
    """The comparison with the first `ok` cell of the case. It is null for that cell itself."""
    page_faults: float | None = None
    """The page faults per call, in the median turn."""
    collector_share: float | None = None
    """The share of its time that Python's garbage collector took, measured in one extra turn."""
    kept_memory_s: Seconds | None = None
    """The time of a call in a process that keeps its freed memory. It is measured only where that
    may change the order of the cells."""
    kept_memory_versus: Versus | None = None
    """The comparison of its `kept_memory_s` with the `kept_memory_s` of the cell that is normally
    the fastest in its case and dtype."""
    rank: int | None = None
    """The cell's rank within its case. Cells that cannot be told apart share a rank. It is null on
    a busy machine, or with fewer than 8 rounds."""
    agreement: Agreement | None = None
    sketches: list[Sketch] = []
    """A summary of each output, kept where a cluster runs the same cell on several machines."""
    phases: Phases | None = None
    latency: Latency | None = None
    serving: Serving | None = None
    """What is known of it as a variant of a model. It is null in a run of anything else."""
    index_bytes: int | None = None
    """For cosine_topk, the size of the index."""
    approximate: bool = False
    """Whether this is a search that may miss neighbours, and was judged by its recall and
    scores."""
    tuned: str | None = None
    """The setting that an approximate search was tuned to, such as efSearch=32."""
    clocks: Clocks | None = None
    cores_busy: float | None = None
    """The average number of cores that it kept busy while sampling: CPU time over wall time."""
    over_threads: bool = False
    """Whether it used cores that --threads kept from its rivals. It then has no rank or verdict."""
    in_caller: bool = False
    """Whether it was timed in the caller's own process, because it could not be sent to a
    worker."""
    beside_threads: bool = False
    """Whether other threads of the caller's process kept running during its turns. It then has no
    rank or verdict."""
    core_wait: float | None = None
    """The time that its threads spent waiting for a core, over wall time. The figure is the upper
    quartile of the samples. Outside Linux, it is estimated from other programs' use of the CPU."""
    stolen: float | None = None
    """The share of its rounds' time that a hypervisor gave to other machines."""
    host_peak_bytes: int | None = None
    """The host memory that one call needs beyond its operands, including a search's index. Before
    timing method 3, it counted copies of the operands too."""
    device_peak_bytes: int | None = None
    """The peak of device memory above the worker's idle level, over one upload and call."""
    process_bytes: int | None = None
    """For a training cell or a model, the peak memory of the whole process, framework included, in
    steady calls."""
    texts: int | None = None
    """The number of examples, of any kind, in one training step. It is null unless the workload's
    file has `trains_on`, so it also marks a training cell."""
    trains_on: str | None = None
    """What those examples are, such as "images". If it is null but `texts` is set, they are
    texts."""
    subnormal_share: float | None = None
    """The largest share of subnormal numbers in any of its inputs and outputs."""
    remembering: float | None = None
    """The factor by which it was quicker on operands that it had seen before, as a cache would make
    it. It is null unless the difference was significant."""
    notes: list[str] = []
    """Remarks on what was done to a user's function to run it, or was seen in it. They are also
    among the `warnings`."""
    warnings: list[str] = []
    """The warnings that follow from its own figures, such as idle cores, and then its `notes`."""
    output: str | None = None
    """With --save-outputs, the path of its .npy file, relative to results.json."""


def seconds(cell: Cell) -> float:
    """Return the typical time of one call. The cell's status must be `ok`."""
    assert cell.median_s is not None
    return cell.median_s
