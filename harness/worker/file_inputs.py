"""Calling a workload file's `inputs`, and telling its arrays from its other arguments."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from harness.wire.arrays import is_number
from harness.wire.nests import package_of
from harness.wire.tasks import Keys
from harness.worker.user_files import import_workload, with_keys


def is_operand(value: Any) -> bool:
    """Whether an argument is given to each framework as one of its own arrays."""
    return hasattr(value, "tocsr") or (isinstance(value, np.ndarray) and is_number(value.dtype))


def _as_argument(value: Any) -> Any:
    """Return numbers, and lists of them, as an array. Anything else stays as it is."""
    if package_of(value) != "pandas" and not is_operand(value):
        with suppress(ValueError, TypeError):
            if is_number((array := np.asarray(value)).dtype):
                return array
    return value


def drawn(file: str, shape: Sequence[int], keys: Keys, seed: int) -> list[Any]:
    made = with_keys(import_workload(file).inputs, keys)(tuple(shape), np.random.default_rng(seed))
    if made is None:
        raise TypeError("inputs must return the arguments, not None")
    if isinstance(made, dict):
        made = tuple(made.values())
    return [_as_argument(each) for each in (made if isinstance(made, (tuple, list)) else [made])]
