"""Building the arguments for a call of a user's function.

The arrays among the arguments, called operands, reach this process in files of their own. The rest
comes as a pickled `Call`, which has a `Slot` (a placeholder) where each operand belongs. This
module puts the operands back into their slots.

It can also renew the other arguments for each call, in one of three ways (`Renewal`):

- "same" passes the objects that the last call had.
- "copied" passes deep copies, for a function that changes its arguments.
- "unseen" passes shallow copies. They have new ids, so a cache that is keyed by identity misses.
  What a library has built inside them, such as the hash table of a DataFrame's index, is kept.
"""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from harness.wire import pickles
from harness.wire.arrays import Pickle
from harness.wire.messages import Renewal
from harness.wire.nests import Call, Slot, fill_slots
from harness.worker.texts import is_scalar
from harness.worker.value_kinds import MAX_RECORD_LENGTH, is_array_like, is_sparse

CallArguments = dict[int | str, Any]
"""A call's arguments, by position or by keyword."""

# How many levels of members below an "unseen" argument are copied too.
COPY_DEPTH = 2
# The most copies that `live_copies` tracks. If more are in use, the user's function must be holding
# on to them, so their ids cannot be reused anyway.
MAX_LIVE_COPIES = 1024


def split_arguments(arguments: CallArguments) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional arguments and the keyword arguments."""
    positional = [value for key, value in arguments.items() if isinstance(key, int)]
    keywords = {key: value for key, value in arguments.items() if isinstance(key, str)}
    return positional, keywords


def _shallow_copy(value: Any) -> Any:
    """Return a new object with the very same contents, or `value` itself if that is not safe."""
    value_type: Any = type(value)
    if value_type in (list, dict, set):
        return value.copy()
    # Copying `__dict__` is enough only for an ordinary class that keeps all of its state there.
    if value_type.__new__ is not object.__new__ or hasattr(value_type, "__del__"):
        return value
    has_slots = any(vars(base).get("__slots__") for base in value_type.__mro__)
    # An object without attributes is a sentinel, whose identity is all that it has.
    if has_slots or not getattr(value, "__dict__", None):
        return value
    copy = object.__new__(value_type)
    vars(copy).update(vars(value))
    return copy


class Arguments:
    """The arguments of a user's function, apart from the values of its operands."""

    def __init__(self, source: Pickle | None) -> None:
        self.source = source
        """The pickled `Call`. None means that the function takes only the operands, in order."""
        self.live_copies: list[Any] = []
        """The shallow copies that may still be in use, oldest first."""
        self.retired_copies: list[Any] = []
        """The shallow copies that nothing uses. They are kept so that their ids are not reused,
        which would make a new copy look to a cache like an old one."""

    @cached_property
    def call(self) -> Call:
        """The unpickled arguments, with a `Slot` for each operand. It is empty without a source."""
        call: Call = pickles.new_copy(self.source) if self.source else Call({})
        return call

    @property
    def has_only_operands(self) -> bool:
        """Whether the function takes only the operands, by position and in order."""
        items = self.call.arguments.items()
        return all(isinstance(value, Slot) and value.position == key for key, value in items)

    @property
    def has_containers(self) -> bool:
        """Whether some argument is neither an operand nor a scalar."""
        values = self.call.arguments.values()
        return not all(isinstance(value, Slot) or is_scalar(value) for value in values)

    def for_call(self, operands: Sequence[Any], renewal: Renewal = "same") -> CallArguments:
        """Return the arguments for one call, with the operands in their slots."""
        if not self.source:
            return dict(enumerate(operands))
        call: Call = pickles.new_copy(self.source) if renewal == "copied" else self.call
        self._retire_unused_copies()
        arguments: CallArguments = {}
        for key, value in call.arguments.items():
            if key in call.with_slots:
                arguments[key] = fill_slots(value, operands)
            elif renewal == "unseen":
                arguments[key] = self._unseen_copy(value)
            else:
                arguments[key] = value
        return arguments

    def _unseen_copy(self, value: Any, depth: int = COPY_DEPTH) -> Any:
        """Return a shallow copy, with a small container's members copied too, to `depth` levels."""
        if type(value) is tuple and depth > 0 and len(value) <= MAX_RECORD_LENGTH:
            return tuple(self._unseen_copy(member, depth - 1) for member in value)
        copy = _shallow_copy(value)
        if copy is value:
            return value
        if depth > 0 and not (type(copy) is set or is_array_like(copy) or is_sparse(copy)):
            self._copy_members(copy, depth - 1)
        self.live_copies.append(copy)
        return copy

    def _copy_members(self, container: Any, depth: int) -> None:
        """Replace the members of a small list, dict or object with unseen copies, in place."""
        members = container if type(container) in (list, dict) else vars(container)
        if len(members) > MAX_RECORD_LENGTH:
            return
        keys = range(len(members)) if type(members) is list else members
        for key in keys:
            members[key] = self._unseen_copy(members[key], depth)

    def _retire_unused_copies(self) -> None:
        """Retire the copies that nothing else refers to, and empty them to free their contents."""
        still_in_use = []
        # Newest first: emptying a container releases its members, which were copied before it.
        while self.live_copies:
            copy = self.live_copies.pop()
            # The variable `copy` and the argument of getrefcount are two references.
            if sys.getrefcount(copy) > 2:
                still_in_use.append(copy)
                continue
            if isinstance(copy, (list, dict, set)):
                copy.clear()
            self.retired_copies.append(copy)
        still_in_use.reverse()
        self.live_copies = still_in_use[-MAX_LIVE_COPIES:]
