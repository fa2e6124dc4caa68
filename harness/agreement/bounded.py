"""A workload file's own `bound`, which takes the place of the two questions."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from harness.agreement.arrays import Arrays, ArraysCheck, loaded
from harness.agreement.functions import Checks, heard, unchecked
from harness.agreement.operands import Sample
from harness.agreement.witnesses import DOUBLE, Function, Inputs, Witness
from harness.wire.arrays import Outputs
from harness.wire.errors import Failure


def _fitted(bounds: Arrays, truth: Arrays) -> Arrays:
    allowed = {}
    for name, array in truth.items():
        with suppress(KeyError, ValueError):
            allowed[name] = np.broadcast_to(bounds[name if name in bounds else ""], array.shape)
        if name not in allowed:
            raise Failure("error", f"its file's bound does not fit the output {name!r}")
    return allowed


def within_bound(
    inputs: Inputs,
    functions: Sequence[Function],
    reference: Function | None,
    bound: Callable[[Sample], Outputs],
    moved: bool,
) -> Checks:
    """The truth is the reference, or else the first function that runs in float64."""
    witnesses = []
    try:
        witnesses = heard(functions, inputs) if moved or not reference else []
    except Failure:
        if not reference:
            raise
    if reference:
        truth, against = Witness.hear(reference, inputs, DOUBLE), "the file's float64 reference"
    else:
        truth = min(witnesses, key=lambda each: each.given.eps)
        against = f"{truth.name} run in {truth.given.name}"
    refused = moved and any(each.refusal for each in witnesses)
    checks: Checks = []
    for place, answer in enumerate(truth.answers[: 1 if refused else None]):
        arrays = loaded(answer)
        allowed = _fitted(loaded(bound(inputs.cast(place, DOUBLE)), arrays), arrays)
        criterion = f"against {against}, within the file's bound"
        checks.append(
            {None: ArraysCheck(answer, allowed, inputs.dtype, criterion, known=unchecked(arrays))}
        )
    return checks
