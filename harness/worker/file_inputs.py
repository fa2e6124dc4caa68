"""Calling a workload file's `inputs`, and telling its arrays from its other arguments.

A "workload file" is a Python file of the user's that defines a computation to time. Its function
`inputs(shape, rng)` makes the arguments, and the arrays among those are called "operands".
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from harness.wire.arrays import is_number
from harness.wire.nests import package_of
from harness.wire.tasks import Keys
from harness.worker.user_files import import_workload, with_keys


def is_operand(value: Any) -> bool:
    """Return whether an argument is a sparse matrix or a NumPy array of numbers.

    Those are converted to each framework's own arrays. Any other argument is passed as it is.
    """
    return hasattr(value, "tocsr") or (isinstance(value, np.ndarray) and is_number(value.dtype))


def _as_array_if_numeric(value: Any) -> Any:
    """Convert a number, or a list of numbers, to an array. Pandas objects are left as they are."""
    if package_of(value) == "pandas" or is_operand(value):
        return value
    with suppress(ValueError, TypeError):
        array = np.asarray(value)
        if is_number(array.dtype):
            return array
    return value


def draw_inputs(file: str, shape: Sequence[int], keys: Keys, seed: int) -> list[Any]:
    """Call a workload file's `inputs`, and return what it gives as a list of arguments.

    `file` is its path. `keys` are its named parameters, such as {"heads": 8}, and `inputs` gets
    those for which it has a parameter.
    """
    inputs = with_keys(import_workload(file).inputs, keys)
    arguments = inputs(tuple(shape), np.random.default_rng(seed))
    if arguments is None:
        raise TypeError("inputs must return the arguments, not None")
    if isinstance(arguments, dict):
        arguments = tuple(arguments.values())
    elif not isinstance(arguments, (tuple, list)):
        arguments = [arguments]
    return [_as_array_if_numeric(argument) for argument in arguments]
