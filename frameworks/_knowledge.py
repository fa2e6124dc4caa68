"""What an adapter can tell `--explain`, and what is known of libraries that frameworks share."""

import os
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

INSTRUCTION_VARIABLES = (
    "OPENBLAS_CORETYPE",
    "MKL_ENABLE_INSTRUCTIONS",
    "MKL_CBWR",
    "ONEDNN_MAX_CPU_ISA",
    "DNNL_MAX_CPU_ISA",
    "NPY_DISABLE_CPU_FEATURES",
    "NPY_ENABLE_CPU_FEATURES",
)
"""Each can keep a library from using the newest instructions that the processor has."""

GENERIC = "generic"
"""The `instructions` of an MKL that names no instruction set, as on any processor but Intel's."""
LAST_MKL_WITH_CPU_TYPE = (2020, 0)  # later ones ignore MKL_DEBUG_CPU_TYPE


@dataclass
class Library:
    """A numerical library that was seen to work during a call."""

    name: str
    """Such as "OpenBLAS", "MKL" or "oneDNN"."""
    version: str
    instructions: str
    """The instruction set, or the kind of processor, that its kernels were chosen for."""
    threads: int | None
    kernels: Sequence[str] = ()
    """Those that it reported, the most used first. OpenBLAS reports none."""


@dataclass
class Operation:
    """One kind of operation in a framework's profile of a call."""

    name: str
    count: int
    seconds: float
    """In all, without the time of other operations that these called."""


@dataclass
class Remedy:
    """A change that may make a call faster. The user is shown exactly what was run."""

    name: str
    """It completes "With …", as "FLAGS_use_onednn=1" does."""
    environment: Mapping[str, str | None] = field(default_factory=dict)
    """Variables to start Python with. None removes one."""
    code: str = ""
    """Python to run once, before the first call."""


@dataclass
class Suspect:
    """Something that may slow a call. It is named as the cause only if a remedy for it helps."""

    kind: str
    """A name of a few words, such as "generic kernels"."""
    because: str
    """It completes "It is slow because …"."""
    remedies: Sequence[Remedy]


def summed(events: Iterable[tuple[str, float]]) -> list[Operation]:
    """Add up a profiler's events, each of which is an operation's name and its seconds."""
    operations: dict[str, Operation] = {}
    for name, seconds in events:
        operation = operations.setdefault(name, Operation(name, 0, 0.0))
        operation.count += 1
        operation.seconds += seconds
    return list(operations.values())


def set_variable(name: str, value: str) -> Remedy:
    """Return the remedy of setting one environment variable."""
    return Remedy(f"{name}={value}", {name: value})


def is_amd() -> bool:
    with suppress(OSError):
        return "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
    return "AuthenticAMD" in platform.processor()


def generic_mkl(libraries: Sequence[Library]) -> Library | None:
    """Return MKL if it did some of the work with its generic kernels."""
    for library in libraries:
        if library.name == "MKL" and library.instructions == GENERIC:
            return library
    return None


def generic_mkl_suspect(*remedies: Remedy) -> Suspect:
    where = "on AMD" if is_amd() else "on this processor"
    return Suspect("generic kernels", f"its MKL uses generic kernels {where}", remedies)


def known_mkl_slowness(blas: str) -> str | None:
    """Return the `known_slowness` of a framework whose products are computed by `blas`."""
    if "mkl" in blas.lower() and is_amd():
        return "MKL, which often picks slow kernels on AMD processors"
    return None


def library_suspects(libraries: Sequence[Library], variables: Sequence[str]) -> Iterator[Suspect]:
    """Yield what may slow these libraries. `variables` are those that can limit instructions."""
    for name in variables:
        if value := os.environ.get(name):
            because = f"{name}={value} keeps it from this processor's best instructions"
            yield Suspect("old instructions", because, [Remedy(f"{name} unset", {name: None})])

    mkl = generic_mkl(libraries)
    if mkl and is_amd() and "MKL_DEBUG_CPU_TYPE" not in os.environ:
        year, _, update = mkl.version.partition(".")
        if (int(year), int(update)) <= LAST_MKL_WITH_CPU_TYPE:
            yield generic_mkl_suspect(set_variable("MKL_DEBUG_CPU_TYPE", "5"))  # 5 means AVX2
