"""`harness.compare`, for scripts and notebooks."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from numbers import Number
from pathlib import Path
from typing import Any

from harness.comparison import run_comparison
from harness.errors import InputError
from harness.results import Results

Names = str | Sequence[str]


def compare(
    *cases: str | os.PathLike[str] | Sequence[str],
    frameworks: Names | None = None,
    devices: Names | None = None,
    dtypes: Names | None = None,
    modes: Names | None = None,
    threads: int | str | Sequence[int] | None = None,
    data: Any = None,
    preset: str | None = None,
    seed: int | None = None,
    budget: float | None = None,
    timeout: float | None = None,
    fail_slower: str | None = None,
    gpu_memory: str | int | None = None,
    save_outputs: bool = False,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    **reading: str | int | bool,
) -> Results:
    """Run `python -m harness compare` with these options, and return its results.

    `data` is a file or an array, or a list of two. `reading` takes the options that say how to
    read it, such as `transpose=True`. Without `out`, no files are kept. Bad options raise
    InputError. A cell that fails raises nothing: see its `status`, or `Results.exit_status`.
    """
    if save_outputs and out is None:
        raise InputError("save_outputs needs out, a folder to keep them in")
    texts = [c for case in cases for c in (case if isinstance(case, (list, tuple)) else [case])]
    if not all(isinstance(text, (str, os.PathLike)) for text in texts):
        raise InputError('a case is text, such as "matmul:256", and an array goes in data=')
    options = {
        "cases": texts or None,
        "frameworks": frameworks,
        "devices": devices,
        "dtypes": dtypes,
        "modes": modes,
        "threads": threads,
        "preset": preset,
        "seed": seed,
        "budget": budget,
        "timeout": timeout,
        "fail_slower": fail_slower,
        "gpu_memory": gpu_memory,
        "save_outputs": save_outputs,
        **reading,
    }
    options = {name: _plain(value) for name, value in options.items()}
    with ExitStack() as stack:
        if out is None and not resume:
            out = stack.enter_context(tempfile.TemporaryDirectory(prefix="harness-"))
        folder = None if out is None else Path(out)
        return run_comparison(options, _sources(data), folder, resume, _silent, _silent)[0]


def _plain(option: Any) -> Any:
    """A NumPy number or array, such as a loop over `np.arange` gives, as Python's own."""
    return option.tolist() if hasattr(option, "tolist") else option


def _sources(data: Any) -> list[Any]:
    """A list holds the operands, unless it is a matrix written out as rows of numbers."""
    if not isinstance(data, (list, tuple)):
        return [] if data is None else [data]
    first = data[0] if data else 0
    corner = first[0] if isinstance(first, (list, tuple)) and first else first
    return [data] if isinstance(corner, Number) else list(data)


def _silent(message: str) -> None:
    pass
