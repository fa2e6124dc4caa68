"""Arrays inside a caller's tuples, lists and dicts: taken out to be stored, and put back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Slot:
    """Stands for the operand at this place."""

    place: int


def mapped(nest: Any, change: Callable[[Any], Any]) -> Any:
    """The same nest, with `change` applied to all that is in it."""
    if type(nest) is dict:
        return {key: mapped(part, change) for key, part in nest.items()}
    if type(nest) in (list, tuple):
        return type(nest)(mapped(part, change) for part in nest)
    if isinstance(nest, tuple) and hasattr(nest, "_make"):
        return nest._make(mapped(part, change) for part in nest)
    return change(nest)


def leaves(nest: Any) -> list[Any]:
    found: list[Any] = []
    mapped(nest, found.append)
    return found


def filled(nest: Any, operands: Sequence[Any]) -> Any:
    return mapped(nest, lambda part: operands[part.place] if isinstance(part, Slot) else part)
