"""What a user's function returns: finding the arrays in it, and keeping it whole for `accept`."""

import dataclasses
import pickle
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from frameworks import Adapter
from harness.wire import pickles
from harness.wire.arrays import AS_RETURNED, Array, is_number
from harness.wire.nests import package_of
from harness.wire.tasks import CallableTask, Task
from harness.worker.texts import is_scalar
from harness.worker.values import MOST_NAMES, is_array_like, is_sparse


@dataclasses.dataclass
class _Kept:
    """Pickles as an object that stays in this process."""

    key: str

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.kept, (self.key,)


def as_returned(result: Any, task: Task | None = None) -> dict[str, Array]:
    """Return the output that carries a result whole, for a function of `accept`."""
    if isinstance(task, CallableTask) and task.pickled.function.path in pickles.KEPT:
        key = f"{task.pickled.function.path} result {len(pickles.KEPT)}"
        pickles.KEPT[key], result = pickles.copied(result), _Kept(key)
    if find_spec("cloudpickle"):
        import cloudpickle

        return {AS_RETURNED: np.frombuffer(cloudpickle.dumps(result), np.uint8)}
    return {AS_RETURNED: np.frombuffer(pickle.dumps(result), np.uint8)}


def waits_for_itself(value: Any) -> bool:
    return hasattr(type(value), "block_until_ready")


class ArrayFinder:
    """Tells an adapter's own arrays from whatever else a nest holds."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.own_types: set[type] = set()
        """Those that it has made of operands, which may be lists or NumPy's."""

    def is_own(self, value: Any) -> bool:
        """Whether it is one of the adapter's arrays, so that the adapter knows how to fetch it."""
        if isinstance(value, np.ndarray):
            is_numpys = type(value) is np.ndarray and "numpy" in self.adapter.requires
            return (is_numpys or type(value) in self.own_types) and is_number(value.dtype)
        if is_sparse(value):
            return False
        if type(value) in self.own_types:
            return True
        package = package_of(value)
        if package == "numpy" or isinstance(value, (tuple, list, dict)):
            return False
        if package in self.adapter.requires:
            return hasattr(value, "dtype") and is_array_like(value)
        return package == package_of(self.adapter) and is_array_like(value)

    def to_host(self, value: Any) -> Array | None:
        return np.asarray(self.adapter.to_host(value)) if self.is_own(value) else None

    def leaves(self, nest: Any) -> Iterator[Any]:
        """Yield what may be arrays in a nest. A long container is taken to be like its start."""
        waiting, seen = [nest], set()
        while waiting:
            value = waiting.pop()
            if self.is_own(value) or not (members := _members(value)):
                if not is_scalar(value):
                    yield value
            elif id(value) not in seen:
                seen.add(id(value))
                is_data = len(members) > MOST_NAMES and not is_array_like(next(iter(members)))
                waiting += [] if is_data else reversed(list(members))


def _members(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value.values()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, each.name, None) for each in dataclasses.fields(value)]
    return value if isinstance(value, (list, tuple)) else ()
