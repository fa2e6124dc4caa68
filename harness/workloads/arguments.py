"""Taking the arrays out of the arguments that a user passed to `harness.compare`.

The user's functions run in worker processes, so their arguments have to be sent there. Each array,
however deep in tuples, lists and dicts, is taken out and stored in a file of its own. Such an array
is an *operand*. A `Slot` marks where it was, and the rest of the arguments are pickled as a `Call`.
An array that is not made an operand stays where it is, and is pickled with the rest.
"""

import re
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
from harness.workloads.origins import installed_modules

MOST_OPERANDS = 512  # each is a file, so if a call has more arrays they are all pickled instead
MOST_OVERLAP_WORK: Any = 10**5  # telling whether two views overlap can take exponential time
# As in "cuda:1", "/device:GPU:1", "Place(gpu:1)" and "<CUDA Device 1>".
GPU_NUMBER = re.compile(r"(?:cuda|gpu|mps|rocm)\D{1,12}(\d+)", re.IGNORECASE)


def _array_like_leaves(nest: Any) -> list[Any]:
    """Return the objects in nested tuples, lists and dicts whose class defines `shape`.

    These may be arrays. An object that occurs several times is listed once.
    """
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
    # Converting to NumPy raises for a sparse tensor, and for a non-numeric one like a random key.
    with suppress(Exception):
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
    """Return whether a value is a NumPy array or SciPy matrix that can become an operand.

    `converts` is as in `separate_arrays`.
    """
    if hasattr(value, "tocsr"):
        # A sparse operand is stored as CSR, with sorted indices and no duplicates. A matrix in any
        # other format keeps that format by being pickled, unless it has to be converted anyway.
        is_stored_form = value.format == "csr" and value.has_canonical_format
        return value.ndim == 2 and is_number(value.dtype) and (converts or is_stored_form)
    return type(value) in (np.ndarray, np.memmap) and is_number(value.dtype)


@dataclass(frozen=True)
class Arguments:
    """The operands of one call, and what can be known of its arguments without unpickling them."""

    arrays: list[Any]
    """The operands, as NumPy arrays or SciPy matrices in main memory."""
    tracked: list[int]
    """The positions of the arrays whose gradients the framework is to record."""
    library: str
    """The package of the arrays' type, such as "numpy"."""
    device: str
    """Where the caller has the operands: "cpu", or "gpu:N"."""
    modules: list[str]
    """The installed modules that the classes and functions in the arguments come from.

    A worker imports them when it loads the function.
    """
    form_hash: str
    """A hash of the arguments without the data inside arrays and long containers.

    It is part of what identifies a computation from one run to another.
    """
    value_hash: str
    """A hash of the arguments with that data. The results record it as the hash of the input."""


def separate_arrays(
    args: Any, keywords: Mapping[str, Any], libraries: Collection[str], converts: bool = False
) -> tuple[Arguments, Call, list[Any]]:
    """Take the arrays out of one call's arguments.

    `args` is a tuple or list of positional arguments, or else a lone argument. `libraries` are the
    packages whose tensors some adapter takes. `converts` says that workers are to convert the
    arrays to another framework or dtype. They convert only operands, so every array becomes one.

    Return the operands with a description of the arguments, the `Call` that is left to pickle, and
    the classes, functions and modules that the arguments refer to.
    """
    positional = args if isinstance(args, (tuple, list)) else (args,)
    arguments: dict[int | str, Any] = dict([*enumerate(positional), *keywords.items()])
    _refuse_iterators(arguments)
    library, arrays = _find_arrays(arguments, libraries, converts)

    # An operand's file has no room for a tensor's `.grad`, whereas the harness's pickler keeps it.
    have_gradients = any(gradient_of(array) is not None for array in arrays)
    can_be_stored = len(arrays) <= MOST_OPERANDS and not have_gradients
    operands = arrays if converts or can_be_stored else []
    call = _call_with_slots(arguments, operands)
    host_arrays = list(map(on_host, operands))
    call.has_overlap = _any_overlap(host_arrays)

    fingerprint = Fingerprint(with_data=True).add(arguments)
    code = list(fingerprint.code.values())
    described = Arguments(
        arrays=host_arrays,
        tracked=[n for n, array in enumerate(operands) if getattr(array, "requires_grad", False)],
        library=library,
        device=_device_of(arrays[0]) if arrays else "cpu",
        modules=installed_modules(code),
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

    If there are tensors of a framework such as PyTorch, only those are returned, and any NumPy
    arrays are left to be pickled. So are tensors on the CPU, if others are on a GPU. Raises
    InputError if there are tensors of two frameworks, or on two GPUs.
    """
    try:
        leaves = _array_like_leaves(arguments)
    except RecursionError:  # the containers are nested too deeply to search
        leaves = []
    tensors = [leaf for leaf in leaves if _is_tensor(leaf, libraries)]
    if not tensors:
        return "numpy", [leaf for leaf in leaves if _is_array(leaf, converts)]
    packages = sorted(set(map(package_of, tensors)))
    if len(packages) > 1:
        names = " and ".join(packages)
        raise InputError(f"the arguments are of {names}: give those of one framework")
    on_gpus = [tensor for tensor in tensors if _device_of(tensor) != "cpu"]
    gpus = sorted(set(map(_device_of, on_gpus)))
    if len(gpus) > 1:
        raise InputError(f"the arguments are on {' and '.join(gpus)}: a call is timed on one GPU")
    return packages[0], on_gpus or tensors


def _call_with_slots(arguments: dict[int | str, Any], operands: list[Any]) -> Call:
    """Return the call in which a Slot replaces each of `operands`.

    The call also records each sparse operand's class, so that a worker can restore it.
    """
    call = Call(dict(arguments))
    if not operands:
        return call
    slots = {id(operand): Slot(position) for position, operand in enumerate(operands)}
    for key, value in arguments.items():
        call.arguments[key] = nests.map_leaves(value, lambda leaf: slots.get(id(leaf), leaf))
        if call.arguments[key] is not value:  # map_leaves copies only what it changes
            call.with_slots.append(key)
    for position, operand in enumerate(operands):
        if hasattr(operand, "tocsr"):
            call.sparse_classes[position] = type(operand)
    return call


def _device_of(array: Any) -> str:
    """Return "cpu" or "gpu:N" for any library's array."""
    # Paddle calls a tensor's device its `place`.
    device = str(getattr(array, "place", None) or getattr(array, "device", ""))
    number = GPU_NUMBER.search(device)
    return f"gpu:{number[1]}" if number else "cpu"
