"""Hashes that tell whether two runs had the same arguments, or a call has changed its arguments.

The hash of a plain pickle will not do. It holds sets in an order that differs from process to
process, and tensors and a script's own classes under numbers that differ too.

`Fingerprint` still lets the pickler walk the objects, but writes into a hash instead of a file, and
replaces whatever is unstable. A set counts by its sorted members. A function, class or module
counts by its name. An array or tensor counts by its dtype, shape and bytes. Results store these
hashes, so a change to how they are computed makes earlier runs look like different work.
"""

import copyreg
import hashlib
import inspect
import pickle
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from harness.wire.arrays import blocks, in_c_order, is_number
from harness.wire.nests import gradient_of, on_host
from harness.wire.pickles import code_parts, unwrapped

CONTAINERS = list, tuple, dict, set, frozenset, str, bytes
# A container with more members than this is taken for data, whose contents count only `with_data`.
# A shorter one is taken for an option, whose contents always count.
LONGEST_SETTING = 32


def short_hash(*parts: object) -> str:
    """Return 12 hexadecimal digits of a hash of the parts' `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def stable_name(function: Any) -> str:
    """Return the name of a function, class or module, which stays the same when it is edited.

    A lambda has no name, so it gets a hash of its code.
    """
    function = getattr(function, "func", function)  # the function inside a functools.partial
    name = getattr(function, "__name__", type(function).__name__)
    if name == "<lambda>":
        inner = unwrapped(function)
        if inspect.isfunction(inner):
            return short_hash(code_parts(inner.__code__))
    return str(name)


def _member_text(value: Any) -> str:
    """Return a set's member as text.

    Most objects give only the name of their class, since their contents may lead back to the set.
    """
    if type(value) is tuple:
        return repr([_member_text(item) for item in value])
    return repr(value) if type(value) in (int, float, str, bytes) else type(value).__name__


def _dispatch_targets(value: Any) -> list[Any]:
    """Return the functions that a `singledispatch` function chooses among. Empty for any other."""
    registry = vars(value).get("registry") if inspect.isfunction(value) else None
    if not isinstance(registry, Mapping):
        return []
    targets = map(unwrapped, registry.values())
    return [target for target in targets if inspect.isfunction(target)]


def _as_numbers(value: Any) -> Any:
    """Return a NumPy array for an array or a dense tensor of numbers, and otherwise None."""
    if not isinstance(value, np.ndarray) and hasattr(type(value), "__dlpack__"):
        with suppress(Exception):  # it is sparse, or has no values
            value = on_host(value)
    return value if type(value) in (np.ndarray, np.memmap) and is_number(value.dtype) else None


class Fingerprint(pickle.Pickler):
    """A running hash of Python values. What cannot be pickled counts by its class alone."""

    def __init__(self, with_data: bool, left_out: Iterable[Any] = ()) -> None:
        """Start an empty hash, in which the objects in `left_out` will count for nothing.

        Without `with_data`, arrays and long containers count only by their kind and size. A script
        often draws those anew in each run, and the work stays the same.
        """
        self.hash = hashlib.sha256()
        self.with_data = with_data
        self.left_out = set(map(id, left_out))
        self.code: dict[int, Any] = {}
        """The functions, classes and modules met so far, by `id`. Only their names are hashed."""
        super().__init__(SimpleNamespace(write=self.hash.update), pickle.HIGHEST_PROTOCOL)

    def add(self, value: Any) -> "Fingerprint":
        """Add a value to the hash, as far as it can be walked, and return this fingerprint."""
        with suppress(RecursionError, pickle.PicklingError, TypeError, ValueError):
            self.dump(value)
        return self

    def persistent_id(self, value: Any) -> str | None:
        """Return the text to hash in place of a value, or None to have it pickled as usual.

        The pickler calls this for every object that it meets.
        """
        if type(value) in (int, float):
            return None
        if id(value) in self.left_out:
            return ""
        if isinstance(value, CONTAINERS) and len(value) > LONGEST_SETTING and not self.with_data:
            return f"{type(value).__name__} of {len(value)}"
        if type(value) in (str, bytes, list, tuple, dict):
            return None
        if isinstance(value, (set, frozenset)):
            return short_hash(sorted(map(_member_text, value)))
        # A function, class or module counts by its name, even if it is inside a decorator.
        for code in (value, unwrapped(value)):
            if isinstance(code, ModuleType) or inspect.isclass(code) or inspect.isfunction(code):
                self.code[id(code)] = code
                self.code |= {id(target): target for target in _dispatch_targets(value)}
                return stable_name(code)
        array = _as_numbers(value)
        if array is None:
            return None
        return self._add_tensor(value, array)

    def _add_tensor(self, tensor: Any, array: Any) -> str:
        """Hash `array`, which holds a tensor's numbers, and return the text for the tensor."""
        self.code[id(type(tensor))] = type(tensor)
        if self.with_data:
            flat = in_c_order(array)
            for part in blocks(array.size, width=1):
                self.hash.update(flat[part].view(np.uint8).data)
        text = f"{array.dtype} {array.shape}"
        gradient = gradient_of(tensor)
        if gradient is not None:
            text += f" {self.persistent_id(gradient)}"
        return text

    def reducer_override(self, value: Any) -> Any:
        """Return what to pickle for an object, as `__reduce__` does, but without ever failing."""
        if type(value) in copyreg.dispatch_table:
            return NotImplemented  # the pickler then uses the reducer that is registered there
        if hasattr(type(value), "tocsr"):
            # A SciPy sparse matrix caches facts such as `_has_sorted_indices`. They are left out,
            # because setting one changes no data.
            return tuple, ([(k, v) for k, v in vars(value).items() if "has_" not in k],)
        with suppress(Exception):
            reduced = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
            if isinstance(reduced, str):  # the name of a global, which pickle would look up
                return str, (reduced,)
            return reduced
        return str, (type(value).__name__,)
