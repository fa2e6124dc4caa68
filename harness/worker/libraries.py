"""Finding out which numerical libraries do a call's work, from their own reports.

MKL and oneDNN print a line for each kernel if a variable asks them to. They read it at their first
call, so this needs a process that has run nothing. OpenBLAS and BLIS print nothing. threadpoolctl
says how those are set up, and on Linux the pages of their code that a call touches say that it ran.
"""

import ctypes
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from frameworks import Library, Suspect
from frameworks._knowledge import GENERIC
from harness.wire.observations import (
    AdapterRemedy,
    AdapterSuspect,
    LibraryReport,
    LibraryUse,
    ReportLibraries,
)
from harness.worker.knowledge import adapters_in_use, built_in_classes
from harness.worker.programs import new_program
from harness.worker.state import State

MOST_KERNELS = 4
MOST_PRINTED_BYTES = 2**22
SILENT_LIBRARIES = {"openblas": "OpenBLAS", "blis": "BLIS"}
"""The name to show for each library that prints no report, by threadpoolctl's name for it."""


def report_libraries(state: State, request: ReportLibraries) -> LibraryReport:
    """Make one call, and return the libraries that ran in it and what may have slowed them."""
    os.environ.update(MKL_VERBOSE="1", ONEDNN_VERBOSE="1")
    # These are imported before the user's code, which may have its own `frameworks` module.
    adapter_classes = built_in_classes()
    code_before: dict[str, int] = {}

    def load_and_call() -> None:
        program = new_program(state.adapter, request.task, request.traits)
        code_before.update(_resident_code())
        program.run(request.operands)

    printed = _printed_by(load_and_call)
    libraries = [*mkl_in(printed), *onednn_in(printed), *_silent_libraries(code_before)]
    suspects = []
    for adapter in adapters_in_use(state.adapter, adapter_classes):
        suspects += [_as_sent(suspect) for suspect in adapter.slowness_suspects(libraries)]
    sent = [LibraryUse(**asdict(library)) for library in libraries]
    return LibraryReport(sent, suspects, state.adapter.thread_setting)


def _as_sent(suspect: Suspect) -> AdapterSuspect:
    remedies = [AdapterRemedy(r.name, dict(r.environment), r.code) for r in suspect.remedies]
    return AdapterSuspect(suspect.kind, suspect.because, remedies)


def _printed_by(work: Callable[[], None]) -> str:
    """Return what `work` writes to standard output, from C as well as from Python."""
    with tempfile.TemporaryFile() as file:
        usual_output = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            work()
        finally:
            ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
            os.dup2(usual_output, 1)
            os.close(usual_output)
        file.seek(0)
        return file.read(MOST_PRINTED_BYTES).decode(errors="replace")


def _most_used(kernels: list[str]) -> list[str]:
    return [kernel for kernel, _ in Counter(kernels).most_common(MOST_KERNELS)]


def mkl_in(printed: str) -> list[Library]:
    """Return MKL as the lines of MKL_VERBOSE describe it, or nothing if it ran no kernel."""
    heading = re.search(r"MKL_VERBOSE .*MKL (\d{4})\.(\d+)(?: Update (\d+))?(.*)", printed)
    calls = re.findall(r"MKL_VERBOSE (\w+)\(.* NThr:(\d+)", printed)
    if not (heading and calls):
        return []
    year, minor, update, processors = heading.groups()
    # Such as "… Advanced Vector Extensions 2 (Intel(R) AVX2) enabled processors".
    # Where MKL names no instruction set, it is reported as GENERIC.
    named_set = re.search(r"\(Intel\(R\) ([\w.-]+)\)", processors)
    instructions = named_set[1] if named_set else GENERIC
    threads = max(int(count) for _, count in calls)
    kernels = _most_used([kernel for kernel, _ in calls])
    version = f"{year}.{update or minor}"  # "2020.0 Update 1" is version 2020.1
    return [Library("MKL", version, instructions, threads, kernels)]


def onednn_in(printed: str) -> list[Library]:
    """Return oneDNN as the lines of ONEDNN_VERBOSE describe it, or nothing if it ran no kernel."""
    calls = re.findall(r"_verbose,.*exec,cpu,(\w+),([^,\n]*),", printed)
    version = re.search(r"info,oneDNN v([\d.]+)", printed)
    instructions = re.search(r"info,cpu,isa:(?:Intel )?([^\r\n]+)", printed)
    if not (calls and version and instructions):
        return []
    threads = re.search(r"info,cpu,runtime:\w+,nthr:(\d+)", printed)
    kernels = _most_used([f"{primitive} {kernel}".strip() for primitive, kernel in calls])
    thread_count = int(threads[1]) if threads else None
    return [Library("oneDNN", version[1], instructions[1], thread_count, kernels)]


def _silent_libraries(code_before: dict[str, int]) -> list[Library]:
    """Return the libraries without reports whose code has run since `code_before` was read."""
    code_after = _resident_code()
    libraries = []
    for pool in _thread_pools():
        name = SILENT_LIBRARIES.get(pool["internal_api"])
        file = os.path.realpath(pool["filepath"])
        # Loading a library runs some of its code too, so one that the call loaded proves nothing.
        if name and file in code_before and code_after[file] > code_before[file]:
            version, instructions = pool["version"] or "", pool.get("architecture") or ""
            libraries.append(Library(name, version, instructions, pool["num_threads"]))
    return libraries


def _thread_pools() -> list[dict[str, Any]]:
    try:
        from threadpoolctl import threadpool_info
    except ImportError:  # another contender's interpreter need not have it
        return []
    return list(threadpool_info())


def _resident_code() -> dict[str, int]:
    """Return the kilobytes of each file's code that this process has touched. Linux only."""
    touched: Counter[str] = Counter()
    file = None
    with suppress(OSError):
        for line in Path("/proc/self/smaps").read_text(errors="replace").splitlines():
            fields = line.split(maxsplit=5)
            if not fields[0].endswith(":"):
                # A mapping's heading: address, permissions, offset, device, inode and any path.
                has_path, is_executable = len(fields) == 6, "x" in fields[1]
                file = fields[5] if has_path and is_executable else None
            elif fields[0] == "Rss:" and file:  # the mapping's resident size, as in "Rss: 48 kB"
                touched[file] += int(fields[1])
    return touched
