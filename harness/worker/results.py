"""What a user's function returns: finding the arrays in it, and pickling it whole for `accept`.

`accept` is a function with which the user may judge results. An "adapter" is the class through
which the harness drives one framework, and its `requires` names that framework's packages.
"Operands" are the arrays among a function's arguments, and "outputs" are the named NumPy arrays
that are stored for its result.
"""

import dataclasses
import pickle
from collections.abc import Collection, Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from frameworks import Adapter
from harness.wire import pickles
from harness.wire.arrays import AS_RETURNED, Array, is_number
from harness.wire.nests import package_of
from harness.wire.tasks import CallableTask, Task
from harness.worker.texts import is_scalar
from harness.worker.value_kinds import MAX_NAMED_MEMBERS, is_array_like, is_sparse


@dataclasses.dataclass
class _KeptResult:
    """A handle to a result in `pickles.KEPT`. Unpickled in this process, it becomes that result."""

    key: str

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.kept, (self.key,)


def pickled_result(result: Any, task: Task | None = None) -> dict[str, Array]:
    """Return an extra output that holds the whole result, pickled, as an array of bytes.

    It is for a user's `accept` function, which takes results as they were returned.
    """
    if isinstance(task, CallableTask) and task.pickled.function.path in pickles.KEPT:
        # The function runs in the user's own process, and its result may be impossible to pickle.
        # So a copy stays in this process, and only a handle to it is pickled.
        key = f"{task.pickled.function.path} result {len(pickles.KEPT)}"
        pickles.KEPT[key] = pickles.deep_copy(result)
        result = _KeptResult(key)
    if find_spec("cloudpickle"):
        import cloudpickle

        pickled = cloudpickle.dumps(result)
    else:
        pickled = pickle.dumps(result)
    return {AS_RETURNED: np.frombuffer(pickled, np.uint8)}


def has_block_until_ready(value: Any) -> bool:
    """Return whether a value has `block_until_ready`, as JAX's asynchronous arrays do."""
    return hasattr(type(value), "block_until_ready")


class ArrayFinder:
    """Finds an adapter's arrays among the other values in nested containers."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.operand_types: set[type] = set()
        """The types into which the adapter has converted operands. These count as its arrays even
        if they are `list` or NumPy's `ndarray`."""

    def is_adapter_array(self, value: Any) -> bool:
        """Return whether a value is one of the adapter's dense arrays, which it can download."""
        if isinstance(value, np.ndarray):
            is_native = type(value) is np.ndarray and "numpy" in self.adapter.requires
            return (is_native or type(value) in self.operand_types) and is_number(value.dtype)
        if is_sparse(value):
            return False
        if type(value) in self.operand_types:
            return True
        package = package_of(value)
        if package == "numpy" or isinstance(value, (tuple, list, dict)):
            return False
        if package in self.adapter.requires:  # the framework defines its class
            return hasattr(value, "dtype") and is_array_like(value)
        # An adapter may also bring an array class of its own.
        is_defined_with_adapter = package == package_of(self.adapter)
        return is_defined_with_adapter and is_array_like(value)

    def to_host(self, value: Any) -> Array | None:
        """Return one of the adapter's arrays as a NumPy array, and None for any other value."""
        if not self.is_adapter_array(value):
            return None
        return np.asarray(self.adapter.to_host(value))

    def leaves(self, nest: Any) -> Iterator[Any]:
        """Yield, depth first, the values in nested containers that may be arrays.

        Scalars are left out. So is a long container whose first member is not an array, on the
        assumption that its other members are not arrays either.
        """
        pending = [nest]
        seen_ids = set()
        while pending:
            value = pending.pop()
            members = () if self.is_adapter_array(value) else _members(value)
            if not members:
                if not is_scalar(value):
                    yield value
            elif id(value) not in seen_ids:
                seen_ids.add(id(value))
                if len(members) <= MAX_NAMED_MEMBERS or is_array_like(next(iter(members))):
                    pending.extend(reversed(list(members)))


def _members(value: Any) -> Collection[Any]:
    """Return the members of a mapping, dataclass, list or tuple. Any other value has none."""
    if isinstance(value, Mapping):
        return value.values()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if isinstance(value, (list, tuple)):
        return value
    return ()
