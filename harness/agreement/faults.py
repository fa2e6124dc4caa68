"""The faults that the cross-check finds in the user's functions before any cell is run."""

from dataclasses import dataclass

from harness.agreement.outcome import Evidence, Outcome


@dataclass(frozen=True)
class Fault:
    """A failure that every cell of a function will be given, whatever its output is."""

    input_index: int
    """The input on which the function failed."""
    outcome: Outcome


Faults = dict[str | None, Fault]
"""Each function's first fault, by its name. A fault under `ANY_FUNCTION` means that no function
could serve as the truth, and applies to all that have no fault of their own."""


def record_mismatch(
    faults: Faults,
    name: str | None,
    input_index: int,
    *,
    cause: str,
    failure: str,
    remedy: str | None = None,
) -> None:
    """Add a fault for the function of this name, unless it has one already.

    `cause` is the diagnosis, and `failure` is what was seen, such as the worst element.
    """
    outcome = Outcome(failure, cause, Evidence.MATCH, remedy=remedy)
    faults.setdefault(name, Fault(input_index, outcome))
