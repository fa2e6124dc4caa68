"""Finding functions whose output does not follow from their input.

A *stale* function returns the same output for a different input, as a careless cache does. An
*unrepeatable* one returns another output for the same input, as a random or stateful one does.

A `Runs` holds what one function returned for the first input, which is timed, and for the second if
there is one. If the user gives no second input, the harness *invents* one by perturbing the first.
"""

from collections.abc import Callable, Sequence

from harness.agreement.comparison import share_changed
from harness.agreement.outcome import Evidence, Outcome
from harness.agreement.runs import Inputs, Runs

STALE_OUTCOME = Outcome(
    failure="its output is that of the first, bit for bit",
    cause="a stale result: it gave the same output for two different inputs",
    evidence=Evidence.MATCH,
    is_stale=True,
)
UNREPEATABLE_CAUSE = (
    "its output changes from call to call: if it keeps state, as a training step does, write it "
    "under SETUPS; if it draws random numbers, pass them in"
)
# A perturbation of the input by up to this multiple of each value is large enough to change signs.
# Hardly any function ignores that.
LARGE_MOVE = -3.0


def ignores_second_input(runs: Runs) -> bool:
    """Return whether a function gave exactly the same result for both inputs."""
    return len(runs.outputs) > 1 and share_changed(runs.result(1), runs.first_result) == 0


def find_stale(
    candidates: Sequence[Runs],
    judges: Sequence[Runs],
    inputs: Inputs,
    agree_on_first_input: Callable[[Runs, Runs], bool],
) -> list[Runs]:
    """Return the candidates whose result stays the same for the second input, when it should not.

    The `judges` are functions that show what should happen. A candidate's result should change if
    some judge, which agrees with it on the first input, changes most of its values for the second.
    `agree_on_first_input` takes the judge and then the candidate.
    """
    stale = []
    for candidate in candidates:
        if not ignores_second_input(candidate):
            continue
        should_change = any(
            _mostly_changes(judge) and agree_on_first_input(judge, candidate) for judge in judges
        )
        if not should_change:
            continue
        # An invented input is so near the first that a step function may rightly ignore the change.
        # Such a function, unlike a stale one, changes its result when the input is moved far.
        if inputs.second_is_invented and candidate.share_changed_by_move(inputs, LARGE_MOVE) != 0:
            continue
        stale.append(candidate)
    return stale


def _mostly_changes(runs: Runs) -> bool:
    """Return whether over half of a function's values differ between the two inputs."""
    return len(runs.outputs) > 1 and share_changed(runs.result(1), runs.first_result) > 0.5
