"""The things that may make a subject slow. Each rule below looks for one kind.

A rule yields a suspect with a `share` if it has measured how much of the time that takes. Otherwise
it has only seen something that is often slow, such as a strided operand, and a remedy must prove
it.
"""

import ctypes.util
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from harness.analysis.wording import listed
from harness.explain.observing import Observations
from harness.explain.remedies import Remedy
from harness.model.explanation import Limit
from harness.model.results import KEPT_BYTES, Cell, seconds
from harness.model.shell import for_this_shell
from harness.model.units import duration
from harness.run.cell import Measurement
from harness.wire.arrays import Array, Stored, is_float
from harness.wire.tasks import FunctionTask
from harness.workloads.kinds import BuiltInWorkload

LARGE_SHARE = 0.3  # a measured share of the time from which a suspect is a cause
MOST_OF_THE_TIME = 0.5  # the same for what even healthy code has some of
WORTH_TRYING = 0.12  # a measured share from which remedies are raced
LEAST_SUBNORMAL_SHARE = 0.001
LONGEST_CALL_TO_UNTHREAD_S = 0.001
ONE_CORE = 1.05  # a cell that keeps more cores busy hands work to other threads
FUSED_OPERATIONS = 4  # from so many on, compiling may join them into one
BEYOND_THE_PEAK = 1.3  # a tuned kernel may beat the measured peak, but not by this factor
PEAK_DTYPES = ("float32", "float64")  # a processor may have faster units for the others
ALLOCATORS = ("jemalloc", "tcmalloc_minimal", "tcmalloc", "mimalloc")
COLUMN = re.compile(r"\[\s*(:|\.\.\.)\s*,")  # as in x[:, 0] or x[..., 0]
FEWER_COLLECTIONS = "import gc\ngc.set_threshold(1_000_000)"


@dataclass(frozen=True)
class Suspect:
    kind: str
    because: str
    """It completes "It is slow because …"."""
    remedies: Sequence[Remedy] = ()
    share: float | None = None
    """Its measured part of the time, if that is large enough to make it a cause by itself."""


@dataclass(frozen=True)
class Subject:
    """A cell to be explained, with all that is known of it."""

    cell: Measurement
    record: Cell
    seen: Observations
    shares: dict[str, float] = field(default_factory=dict)
    """What `time_shares` returns."""

    @property
    def arrays(self) -> list[Stored]:
        """Its dense operands."""
        return [operand for operand in self.cell.remote.operands if isinstance(operand, Stored)]


def time_shares(cell: Measurement, record: Cell, seen: Observations) -> dict[str, float]:
    """Return the part of a call's time that each kind of cost was measured to take."""
    profile, collector = seen.profile, record.collector_share or 0.0
    shares = {"collector": collector}
    if seen.tiny_call_s is not None:
        shares["fixed cost"] = min(seen.tiny_call_s / seconds(record), 1.0)
    if record.device == "cpu" and record.cores_busy is not None:
        # A thread that waits for a core is not waiting for anything of its own.
        core_wait = cell.core_wait_share or record.core_wait or 0.0
        shares["waiting"] = max(1 - record.cores_busy - core_wait, 0.0)
    if profile:
        shares["compiling"] = profile.compiling
        # The collector runs inside whatever makes objects, so its time is taken out of theirs.
        if record.device == "cpu":  # a copy from a GPU also waits for all the work before it
            shares["copies"] = min(sum(cost.share for cost in profile.copies), 1 - collector)
        if profile.page_faults is not None:
            shares["page faults"] = profile.page_faults
        if profile.loop and profile.compiling < LARGE_SHARE:  # a compiler has loops of its own
            shares["Python loop"] = min(profile.loop.share, 1 - collector)
    return shares


def _recompiling(subject: Subject) -> Iterator[Suspect]:
    share = subject.shares.get("compiling", 0.0)
    if share >= LARGE_SHARE:
        because = f"it traces or compiles again in every call, for {share:.0%} of its time"
        yield Suspect("recompiling", because, share=share)


def _python_loop(subject: Subject) -> Iterator[Suspect]:
    share, profile = subject.shares.get("Python loop", 0.0), subject.seen.profile
    if profile and profile.loop and share >= MOST_OF_THE_TIME:
        loop = profile.loop
        because = f"it loops in Python: {loop.place} runs {loop.count:,} times in a call"
        yield Suspect("Python loop", because, share=share)


def _collector(subject: Subject) -> Iterator[Suspect]:
    share = subject.shares["collector"]
    if share >= WORTH_TRYING:
        because = f"it makes so many objects that collecting garbage takes {share:.0%} of its time"
        remedy = Remedy("fewer garbage collections", code=FEWER_COLLECTIONS)
        yield Suspect("garbage collector", because, [remedy], _if_large(share))


def _copies(subject: Subject) -> Iterator[Suspect]:
    share, profile = subject.shares.get("copies", 0.0), subject.seen.profile
    if profile and share >= LARGE_SHARE:
        names = listed(cost.name for cost in profile.copies)
        because = f"copying or converting data takes {share:.0%} of its time, in {names}"
        yield Suspect("copies", because, share=share)


def _waiting(subject: Subject) -> Iterator[Suspect]:
    share = subject.shares.get("waiting", 0.0)
    if share >= MOST_OF_THE_TIME:
        because = f"it uses no core for {share:.0%} of its time, as in a sleep or a wait for a file"
        yield Suspect("waiting", because, share=share)


def _fixed_cost(subject: Subject) -> Iterator[Suspect]:
    share, tiny_call_s = subject.shares.get("fixed cost", 0.0), subject.seen.tiny_call_s
    if tiny_call_s is None or share < MOST_OF_THE_TIME:
        return
    # A loop, a wait or a compiler that takes no notice of the operands is the better name for it.
    others = [subject.shares.get(name, 0.0) for name in ("Python loop", "waiting", "compiling")]
    if max(others) < MOST_OF_THE_TIME:
        because = (
            "most of its time is the fixed cost of a call: "
            f"even a call with almost no data takes {duration(tiny_call_s)}"
        )
        yield Suspect("fixed cost", because, share=share)


def _page_faults(subject: Subject) -> Iterator[Suspect]:
    """The share is from one quick try, so here too a remedy has to prove it."""
    if subject.shares.get("page faults", 0.0) < WORTH_TRYING:
        return
    keeping = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(KEPT_BYTES)}
    remedies = [Remedy("freed memory kept", environment=keeping)]
    for name, file in _installed_allocators().items():
        remedies.append(Remedy(f"the allocator {name}", environment={"LD_PRELOAD": file}))
    because = (
        "its large temporary arrays get new memory from the system in every call, "
        f"with {subject.record.page_faults or 0:,.0f} page faults"
    )
    yield Suspect("page faults", because, remedies)


@cache
def _installed_allocators() -> dict[str, str]:
    files = {name: ctypes.util.find_library(name) for name in ALLOCATORS}
    return {name: file for name, file in files.items() if file}


def _strides(subject: Subject) -> Iterator[Suspect]:
    if any(array.strides for array in subject.arrays):
        advice = _how_to_convert(subject, "rows")
        remedy = Remedy("arguments stored row after row", advice, convert=_contiguous)
        because = "an argument is not stored row after row, without gaps"
        yield Suspect("strided operands", because, [remedy])


def _columns(subject: Subject) -> Iterator[Suspect]:
    """A column of a matrix that is stored by rows is strided too, though the argument is not."""
    lines = subject.seen.profile.lines if subject.seen.profile else []
    costly = [line for line in lines if line.share >= LARGE_SHARE and COLUMN.search(line.text)]
    if costly and any(len(array.shape) == 2 and not array.strides for array in subject.arrays):
        advice = _how_to_convert(subject, "columns", "matrix")
        remedy = Remedy("matrices stored by columns", advice, convert=_by_columns)
        because = f"{costly[0].name} takes columns of a matrix that is stored by rows"
        yield Suspect("strided operands", because, [remedy])


def _by_columns(array: Array) -> Array:
    return np.asfortranarray(array) if array.ndim == 2 else array


def _how_to_convert(subject: Subject, change: str, which: str = "argument") -> str:
    """Return the adapter's line that makes this change, with a comment on where it goes."""
    description = subject.cell.remote.worker.description
    assert description
    return f"{description.how_to_convert[change]}  # once, for each {which}"


def _contiguous(array: Array) -> Array:
    return array if array.flags.c_contiguous else np.ascontiguousarray(array)


def _subnormals(subject: Subject) -> Iterator[Suspect]:
    share = subject.record.subnormal_share or 0.0
    if share >= LEAST_SUBNORMAL_SHARE:
        advice = _how_to_convert(subject, "normal")
        remedy = Remedy("subnormal numbers set to 0", advice, convert=_without_subnormals)
        because = f"{share:.0%} of an array is subnormal numbers"
        yield Suspect("subnormal numbers", because, [remedy])


def _without_subnormals(array: Array) -> Array:
    if array.dtype.kind != "f":
        return array
    return np.where(abs(array) < np.finfo(array.dtype).tiny, array.dtype.type(0), array)


def _dtypes(subject: Subject) -> Iterator[Suspect]:
    """Half types and integers have no BLAS kernel, and a mixture is converted in every call."""
    if subject.record.device != "cpu":
        return
    dtypes = [array.dtype for array in subject.arrays if array.shape]
    floats = list(dict.fromkeys(dtype for dtype in dtypes if is_float(dtype) and dtype.kind != "c"))
    matrices = [array.dtype for array in subject.arrays if len(array.shape) >= 2]
    integers = list(dict.fromkeys(dtype for dtype in matrices if dtype.kind in "iu"))
    if len(floats) > 1:
        widest = max(floats, key=lambda dtype: dtype.itemsize).name
        because = f"it mixes {listed(d.name for d in floats)}, so it converts in every call"
        yield Suspect("copies", because, [_cast(subject, floats, widest)])
    elif floats and floats[0].itemsize not in (4, 8):
        usual = "float32" if floats[0].itemsize < 4 else "float64"
        because = f"it has no fast kernel for {floats[0].name} on this processor"
        yield Suspect("slow dtype", because, [_cast(subject, floats, usual)])
    elif integers and not floats:
        because = f"it has no fast kernel for {listed(dtype.name for dtype in integers)}"
        yield Suspect("slow dtype", because, [_cast(subject, integers, "float64")])


def _cast(subject: Subject, sources: Sequence[np.dtype[np.generic]], target: str) -> Remedy:
    """Return the remedy of keeping the arguments that have the dtypes `sources` in `target`."""
    which = f"argument in {listed(dtype.name for dtype in sources if dtype.name != target)}"
    advice = _how_to_convert(subject, "dtype", which).replace("{}", target)
    if sources[0].kind in "iu":
        advice += ". The result is then floats, and exact only below 2**53"
    remedy = Remedy(f"arguments in {target}", advice)
    if isinstance(subject.cell.remote.case.workload, BuiltInWorkload):
        return replace(remedy, dtype=target)  # its checks insist on the cell's own dtype
    return replace(remedy, convert=partial(_astype, sources, target))


def _astype(sources: Sequence[np.dtype[np.generic]], target: str, array: Array) -> Array:
    return array.astype(target) if array.dtype in sources and array.shape else array


def _threads(subject: Subject) -> Iterator[Suspect]:
    record, report, machine = subject.record, subject.seen.report, subject.cell.remote.run.machine
    if not report:
        return
    threads, cores = record.threads, machine.physical_cores or machine.cores

    def use(count: int) -> list[Remedy]:
        name = "1 thread" if count == 1 else f"{count} threads"
        setting = report.thread_setting.replace("{}", str(count))
        return [Remedy(name, for_this_shell(setting), threads=count)]

    is_in_python = subject.shares.get("Python loop", 0.0) >= MOST_OF_THE_TIME
    is_threaded = (record.cores_busy or 0) > ONE_CORE
    started = max([threads, *(library.threads or 0 for library in report.libraries)])
    if started > machine.cores:
        # A function that sets its own count defeats the remedy, but its threads' waits still show.
        waits = subject.cell.core_wait_share or 0.0
        because = f"it runs {started} threads on {machine.cores} cores"
        yield Suspect("too many threads", because, use(cores), _if_large(waits / (1 + waits)))
    elif threads < cores and not is_in_python:
        yield Suspect("too few threads", f"it uses only {threads} of {cores} cores", use(cores))
    elif threads > 1 and is_threaded and seconds(record) < LONGEST_CALL_TO_UNTHREAD_S:
        because = "the call is so short that sharing it among threads costs more than it saves"
        yield Suspect("too many threads", because, use(1))


def _known_to_adapters(subject: Subject) -> Iterator[Suspect]:
    for suspect in subject.seen.report.suspects if subject.seen.report else ():
        remedies = [Remedy(r.name, "", r.environment, r.code) for r in suspect.remedies]
        yield Suspect(suspect.kind, suspect.because, remedies)


def _many_operations(subject: Subject) -> Iterator[Suspect]:
    """Compiling can join the operations of a user's function, unless one of them is most of it."""
    remote, profile = subject.cell.remote, subject.seen.profile
    adapter = remote.worker.description
    assert adapter
    modes = adapter.modes + adapter.graph_modes if remote.worker.on_gpu else adapter.modes
    if remote.compiles or not (modes and profile and isinstance(remote.task, FunctionTask)):
        return
    if profile.loop or profile.compiling:  # a compiler would unroll the loop, for minutes
        return
    if any(cost.share > MOST_OF_THE_TIME and cost.count <= 1 for cost in profile.operations):
        return
    count = sum(cost.count for cost in profile.operations)
    if count >= FUSED_OPERATIONS or not profile.operations:
        remedies = [
            Remedy(f"compiling (--modes {m})", _how_to_compile(subject, m), mode=m) for m in modes
        ]
        because = "it runs its operations one by one, where a compiler can join them"
        yield Suspect("separate operations", because, remedies)


def _how_to_compile(subject: Subject, mode: str) -> str:
    description = subject.cell.remote.worker.description
    assert description
    return description.how_to_compile.get(mode, f"# compile it as --modes {mode} does")


def _if_large(share: float) -> float | None:
    return share if share >= LARGE_SHARE else None


RULES = (
    _recompiling,
    _python_loop,
    _collector,
    _copies,
    _waiting,
    _fixed_cost,
    _page_faults,
    _strides,
    _columns,
    _subnormals,
    _dtypes,
    _threads,
    _known_to_adapters,
    _many_operations,
)
# A model's dtypes and modes are variants of its own, and its inputs are not for rearranging.
MODEL_RULES = tuple(
    rule
    for rule in RULES
    if rule not in (_fixed_cost, _strides, _columns, _subnormals, _dtypes, _many_operations)
)


def suspects_of(subject: Subject) -> list[Suspect]:
    """Return what the rules find. Those that give one reason are merged, with all remedies."""
    by_reason: dict[str, Suspect] = {}
    for rule in MODEL_RULES if subject.cell.remote.is_model else RULES:
        for suspect in rule(subject):
            known = by_reason.setdefault(suspect.because, suspect)
            new_remedies = [remedy for remedy in suspect.remedies if remedy not in known.remedies]
            by_reason[suspect.because] = replace(known, remedies=[*known.remedies, *new_remedies])
    return list(by_reason.values())


def more_arithmetic(record: Cell, fastest: Cell | None, limit: Limit | None) -> Suspect | None:
    """Return the suspect that the fastest cell does less arithmetic, as a symmetric product can.

    That shows when it is quicker than the textbook's operations would allow at the CPU's peak rate,
    and the subject is not.
    """
    if not (fastest and limit and fastest.device == "cpu" and record.dtype in PEAK_DTYPES):
        return None
    if not seconds(fastest) * BEYOND_THE_PEAK <= limit.arithmetic_s:
        return None
    if seconds(record) * BEYOND_THE_PEAK <= limit.arithmetic_s:
        return None
    because = (
        "the fastest cell skips some arithmetic: all of the textbook's would take "
        f"{duration(limit.arithmetic_s)} at this CPU's peak rate, and that cell takes "
        f"{duration(seconds(fastest))}"
    )
    share = min((limit.arithmetic_s - seconds(fastest)) / seconds(record), 1.0)
    return Suspect("more arithmetic", because, share=share)
