"""The arguments of one call of the caller's functions, with the arrays taken out to be stored."""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from harness.wire import nests
from harness.wire.arrays import is_number
from harness.wire.errors import InputError
from harness.wire.fingerprints import Fingerprint
from harness.wire.nests import Call, Slot, gradient_of, on_host, package_of
from harness.workloads.origins import is_installed

MOST_OPERANDS = 512  # each is a file, so a call with more arrays keeps them all in its pickle
MOST_OVERLAP_WORK: Any = 10**5  # telling whether two views overlap can take exponential time
GPU_WORDS = "cuda", "gpu", "mps"


def _array_like_leaves(nest: Any) -> list[Any]:
    """Return each object in a nest that has a shape, and so may be an array, once."""
    leaves: dict[int, Any] = {}

    def note(value: Any) -> Any:
        if hasattr(type(value), "shape"):
            leaves[id(value)] = value
        return value

    nests.map_leaves(nest, note)
    return list(leaves.values())


def _is_tensor(value: Any, libraries: Collection[str]) -> bool:
    """Return whether a value is a dense tensor of numbers from one of `libraries`, NumPy aside."""
    if package_of(value) not in libraries or package_of(value) == "numpy":
        return False
    with suppress(Exception):  # it is sparse, or holds no numbers, as a random key does not
        return hasattr(value, "dtype") and is_number(on_host(value).dtype)
    return False


def _any_overlap(arrays: list[Any]) -> bool:
    """Return whether any two dense arrays share memory. If that is too hard to tell, they do."""
    dense = [array for array in arrays if isinstance(array, np.ndarray)]
    candidates = (pair for pair in combinations(dense, 2) if np.may_share_memory(*pair))
    with suppress(np.exceptions.TooHardError):
        return any(np.shares_memory(*pair, max_work=MOST_OVERLAP_WORK) for pair in candidates)
    return True


def _is_array(value: Any, converts: bool) -> bool:
    """Return whether a value is a NumPy array or SciPy matrix that is to become an operand."""
    if hasattr(value, "tocsr"):
        # Operands are stored as sorted rows. Any other form stays as it is, if it can.
        is_stored_form = value.format == "csr" and value.has_canonical_format
        return value.ndim == 2 and is_number(value.dtype) and (converts or is_stored_form)
    return type(value) in (np.ndarray, np.memmap) and is_number(value.dtype)


@dataclass(frozen=True)
class Arguments:
    """The arrays of one call, and what the parent needs to know about its arguments."""

    arrays: list[Any]
    """The arrays that were taken out to be operands, on the host."""
    tracked: list[int]
    """The positions of the arrays whose gradients the framework is to record."""
    library: str
    """The package of the arrays' type, such as "numpy"."""
    on_gpu: bool
    modules: list[str]
    """The installed modules that the classes and functions in the arguments come from."""
    form_hash: str
    """A hash of the arguments without the data inside arrays and long containers."""
    value_hash: str
    """A hash of the arguments with that data."""


def separate_arrays(
    args: Any, keywords: Mapping[str, Any], libraries: Collection[str], converts: bool = False
) -> tuple[Arguments, Call, list[Any]]:
    """Return a call's arrays, the call with slots in their place, and the code in its arguments.

    `args` is a tuple or list of positional arguments, or else a lone argument. `libraries` are the
    packages whose tensors some adapter takes. `converts` says that the arrays are to become another
    framework's, or another dtype's. The code is a list of classes, functions and modules.
    """
    positional = args if isinstance(args, (tuple, list)) else (args,)
    arguments: dict[int | str, Any] = dict([*enumerate(positional), *keywords.items()])
    _refuse_iterators(arguments)
    library, arrays = _find_arrays(arguments, libraries, converts)

    # A stored array loses its gradient, which a pickle keeps.
    have_gradients = any(gradient_of(array) is not None for array in arrays)
    can_be_stored = len(arrays) <= MOST_OPERANDS and not have_gradients
    operands = arrays if converts or can_be_stored else []
    call = _call_with_slots(arguments, operands)
    host_arrays = list(map(on_host, operands))
    call.has_overlap = _any_overlap(host_arrays)

    fingerprint = Fingerprint(with_data=True).add(arguments)
    code = list(fingerprint.code.values())
    module_names = dict.fromkeys(getattr(item, "__module__", "") for item in code)
    described = Arguments(
        arrays=host_arrays,
        tracked=[n for n, array in enumerate(operands) if getattr(array, "requires_grad", False)],
        library=library,
        on_gpu=any(map(_is_on_gpu, arrays)),
        modules=[name for name in module_names if is_installed(sys.modules.get(name))],
        form_hash=Fingerprint(with_data=False).add(arguments).hash.hexdigest(),
        value_hash=fingerprint.hash.hexdigest(),
    )
    return described, call, code


def _refuse_iterators(arguments: dict[int | str, Any]) -> None:
    """Raise InputError for an argument that the first call would use up."""
    for value in arguments.values():
        # A file or a cursor, which is a context manager too, can be wound back.
        if isinstance(value, Iterator) and not hasattr(value, "__enter__"):
            what = f"an argument is a {type(value).__name__}, which the first call would use up"
            raise InputError(f"{what}: give list(...) of it")


def _find_arrays(
    arguments: dict[int | str, Any], libraries: Collection[str], converts: bool
) -> tuple[str, list[Any]]:
    """Return the package that the arguments' arrays belong to, and those arrays.

    Beside a framework's tensors, a NumPy array is an argument like any other object.
    """
    try:
        leaves = _array_like_leaves(arguments)
    except RecursionError:
        leaves = []
    tensors = [leaf for leaf in leaves if _is_tensor(leaf, libraries)]
    if not tensors:
        return "numpy", [leaf for leaf in leaves if _is_array(leaf, converts)]
    packages = sorted(set(map(package_of, tensors)))
    if len(packages) > 1:
        names = " and ".join(packages)
        raise InputError(f"the arguments are of {names}: give those of one framework")
    return packages[0], tensors


def _call_with_slots(arguments: dict[int | str, Any], operands: list[Any]) -> Call:
    """Return the call in which a Slot replaces each of `operands`."""
    call = Call(dict(arguments))
    if not operands:
        return call
    slots = {id(operand): Slot(position) for position, operand in enumerate(operands)}
    for key, value in arguments.items():
        call.arguments[key] = nests.map_leaves(value, lambda leaf: slots.get(id(leaf), leaf))
        if call.arguments[key] is not value:
            call.with_slots.append(key)
    for position, operand in enumerate(operands):
        if hasattr(operand, "tocsr"):
            call.sparse_classes[position] = type(operand)
    return call


def _is_on_gpu(array: Any) -> bool:
    # Paddle calls a tensor's device its `place`.
    device = str(getattr(array, "place", None) or getattr(array, "device", ""))
    return any(word in device.lower() for word in GPU_WORDS)
