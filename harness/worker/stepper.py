"""What a workload file's set-up function returns, and the part of its work that is checked.

A workload file is a Python file of the user's that defines a computation to time. A function in its
SETUPS builds some state, such as a model, and returns a step: a function of no arguments that
advances the state. It may return a second function, which reads the state.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.wire.arrays import SEPARATOR, Array
from harness.worker.values import unfold

# How many steps have their results checked. In training, the second step's result shows the first
# update of the weights, and the third's shows whether a gradient was left uncleared.
CHECKED_STEPS = 3


def titled_arrays(
    results: dict[str, Any], to_host: Callable[[Any], Array | None] = lambda _: None
) -> dict[str, Array]:
    """Return the arrays in some results, with each result's title in front of their names.

    For example, {"step 1": {"loss": x}} gives "step 1.loss", and {"step 1": x} gives "step 1". A
    result of None gives nothing. `to_host` downloads a framework's array, and gives None for
    any other value.
    """
    arrays = {}
    for title, result in results.items():
        for name, array in unfold(result, to_host).items():
            # A name is "loss" for a member of the result, and "" for the result as a whole. An
            # array that describes either has a suffix, as in "loss" + SEPARATOR + "labels".
            member_name = name.partition(SEPARATOR)[0]
            full_name = f"{title}.{name}" if member_name else title + name
            arrays[full_name] = array
    return arrays


@dataclass(frozen=True)
class Stepper:
    """The functions that a set-up returned."""

    step: Callable[[], Any]
    """Takes one step, and may return something, such as the loss."""
    read_state: Callable[[], Any] | None
    """Returns the state, such as the weights. It is None if the set-up gave only a step."""

    @classmethod
    def from_returned(cls, returned: Any) -> "Stepper":
        """Check and wrap what a set-up returned, which is `step` or `(step, state)`."""
        if isinstance(returned, tuple) and len(returned) == 2:
            step, read_state = returned
        else:
            step, read_state = returned, None
        if not callable(step) or not (read_state is None or callable(read_state)):
            raise TypeError("a set-up must return its step, or (step, state): both are functions")
        return cls(step, read_state)

    def take_checked_steps(
        self,
        download: Callable[[dict[str, Any]], dict[str, Array]],
        step: Callable[[], Any] | None = None,
    ) -> dict[str, Array]:
        """Take the first steps, and return the arrays of their results and of the final state.

        `download` works as `titled_arrays` does. `step`, if given, is called in place of
        `self.step`: the caller may pass a wrapper that times each step.
        """
        step = step or self.step
        outputs: dict[str, Array] = {}
        for number in range(1, CHECKED_STEPS + 1):
            arrays = download({f"step {number}": step()})
            # They are copied, since a later step may write to the same memory.
            outputs |= {name: array.copy() for name, array in arrays.items()}
        if self.read_state:
            outputs |= download({"state": self.read_state()})
        if not outputs:
            raise TypeError(
                "its step returns no arrays and it gives no state, so nothing is checked"
            )
        return outputs
