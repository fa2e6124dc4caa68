"""Single calls for their answers, with operands in any of the layouts that NumPy allows."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from frameworks import Adapter
from harness.worker.arrays import Array, Stored
from harness.worker.program import Program, store
from harness.worker.server import State


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


# Each keeps the values and changes only how they lie in memory.
LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "plain": lambda array: array,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "transposed": lambda array: array.T.copy().T,
    "Fortran-order": np.asfortranarray,
    "strided": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "read-only": _read_only,
}


@cache
def _program(adapter: Adapter, description: str) -> Program:
    """Kept, so that a compiled mode compiles once for each shape and not once for each call."""
    return Program(adapter, **json.loads(description))


def answer(
    state: State, program: dict[str, Any], operands: list[str], layout: str, stem: str
) -> dict[str, str]:
    runner = _program(state.adapter, json.dumps(program))
    hosts: list[Any] = [LAYOUTS[layout](Stored(path).mapped().copy()) for path in operands]
    return store(runner.trip(hosts, runner.build_index(hosts)).outputs, stem)
