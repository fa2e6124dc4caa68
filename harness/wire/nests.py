"""Arrays inside a caller's tuples, lists and dicts: taken out to be stored, and put back.

A nest is any value, seen as a tree whose branches are plain tuples, lists, dicts and named tuples.
Everything else in it is a leaf.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.wire.changes import dtype_named


@dataclass(frozen=True)
class Slot:
    """A placeholder for an array that was taken out of a nest."""

    position: int
    """The array's position among the call's operands."""


@dataclass
class Call:
    """The arguments of one call, with a Slot for each array."""

    arguments: dict[int | str, Any]
    """Each argument, under its position or its keyword."""
    with_slots: list[int | str] = field(default_factory=list)
    """The keys of the arguments that contain a Slot."""
    sparse_classes: dict[int, type] = field(default_factory=dict)
    """The class of each sparse operand, by its position.

    In SciPy, `*` means one thing for sparse matrices and another for sparse arrays.
    """
    has_overlap: bool = False
    """Whether some of the arrays share memory in the caller."""


def map_leaves(nest: Any, change: Callable[[Any], Any], done: dict[int, Any] | None = None) -> Any:
    """Return the nest with `change` applied to each leaf. Unchanged containers are not copied.

    `done` is for the recursion: it holds the result for each container met so far, by `id`.
    """
    is_named_tuple = isinstance(nest, tuple) and hasattr(nest, "_make")
    if not (type(nest) in (dict, list, tuple) or is_named_tuple):
        return change(nest)
    if done is None:
        done = {}
    if id(nest) in done:
        return done[id(nest)]
    done[id(nest)] = nest  # ends the recursion for a container that leads back to itself
    old = list(nest.values() if type(nest) is dict else nest)
    new = [map_leaves(part, change, done) for part in old]
    if any(after is not before for after, before in zip(new, old, strict=True)):
        if type(nest) is dict:
            done[id(nest)] = dict(zip(nest, new, strict=True))
        elif is_named_tuple:
            done[id(nest)] = nest._make(new)
        else:
            done[id(nest)] = type(nest)(new)
    return done[id(nest)]


def fill_slots(nest: Any, operands: Sequence[Any]) -> Any:
    """Return the nest with each Slot replaced by its operand."""
    return map_leaves(
        nest, lambda part: operands[part.position] if isinstance(part, Slot) else part
    )


def package_of(value: Any) -> str:
    """Return the top-level package that defines a value's type, such as "torch"."""
    return str(type(value).__module__).partition(".")[0]


def gradient_of(value: Any) -> Any:
    """Return a tensor's accumulated gradient, which an ordinary pickle omits, or else None."""
    can_have_gradient = hasattr(type(value), "grad") and getattr(value, "is_leaf", False) is True
    return value.grad if can_have_gradient else None


def on_host(tensor: Any) -> Any:
    """Return any library's tensor as a NumPy array, with its strides if it has any.

    A SciPy sparse matrix is returned as it is. Libraries are told apart by their methods, so that
    none has to be imported.
    """
    if isinstance(tensor, np.ndarray) or hasattr(tensor, "tocsr"):
        return tensor
    if not hasattr(tensor, "detach"):
        is_on_gpu = hasattr(tensor, "get") and hasattr(tensor, "device")
        return np.asarray(tensor.get() if is_on_gpu else tensor)
    tensor = tensor.detach().cpu()
    if "bfloat16" in str(tensor.dtype):  # NumPy lacks it, so the values go through float32
        wide = tensor.float() if hasattr(tensor, "float") else tensor.astype("float32")
        return np.asarray(wide.numpy()).astype(dtype_named("bfloat16"))
    if hasattr(tensor, "resolve_conj"):  # PyTorch defers these two, and `numpy` needs them done
        tensor = tensor.resolve_conj().resolve_neg()
    return np.asarray(tensor.numpy())
