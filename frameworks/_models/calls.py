"""The arguments of one call of a model, and the arrays in what the model returns."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
"""A call's positional arguments, and its keyword arguments."""
Place = tuple[Any, ...]
"""The keys and indices that lead to one member of a result, such as ("hidden_states", 0)."""


class _Code(str):
    """A piece of source code, which `repr` leaves without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclasses.dataclass(frozen=True)
class ModelCall:
    """The arrays that a model is called with, and how they make up its arguments."""

    arrays: dict[str, Any]
    """The arrays, by their keywords, or else by names such as "x0" and "x1"."""
    arrange: Callable[[Sequence[Any]], Arguments]
    """Takes a value for each array, and returns the arguments with the values in their places."""
    by_name: bool
    """Whether the user named every array, so that their order means nothing."""

    def as_code(self, template: str = "{}") -> Arguments:
        """Return the arguments as values whose `repr` is source code.

        Each array becomes its name, put into `template`.
        """
        args, kwargs = self.arrange([_Code(template.format(name)) for name in self.arrays])
        return _quotable(args), _quotable(kwargs)

    def text(self) -> str:
        """Return the source code that goes between the call's brackets."""
        args, kwargs = self.as_code()
        words = [repr(value) for value in args]
        words += [f"{name}={value!r}" for name, value in kwargs.items()]
        return ", ".join(words)


def _quotable(value: Any) -> Any:
    """Return an argument with "..." for all but arrays and numbers, since text may be private."""
    if isinstance(value, dict):
        return {key: _quotable(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_quotable(member) for member in value]
    if isinstance(value, tuple):
        return tuple(_quotable(member) for member in value)
    if value is None or isinstance(value, (_Code, int, float)):
        return value
    return _Code("...")


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype")


def leaves(result: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Yield each value inside a result's dicts, dataclasses, lists and tuples, with its place."""
    if isinstance(result, Mapping):
        members = list(result.items())
    elif hasattr(result, "_asdict"):  # a named tuple
        members = list(result._asdict().items())
    elif isinstance(result, (list, tuple)):
        members = list(enumerate(result))
    elif dataclasses.is_dataclass(result):
        names = [field.name for field in dataclasses.fields(result)]
        members = [(name, getattr(result, name)) for name in names]
    else:
        if result is not None:
            yield place, result
        return
    for key, member in members:
        yield from leaves(member, (*place, key))


def name_of(place: Place) -> str:
    """Return an output's name, such as "hidden_states.0". A lone array's is empty."""
    return ".".join(map(str, place))


def named_arrays(result: Any) -> dict[str, Any]:
    """Return the arrays in a result by name, in order."""
    return {name_of(place): leaf for place, leaf in leaves(result) if is_array(leaf)}
