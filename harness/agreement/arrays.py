"""Checking a user's workload: any number of named arrays, each with its own tolerance."""

from dataclasses import dataclass

import numpy as np

from harness.agreement.outcome import Evidence, Outcome, finite_max, share, worst_of, wrong_form
from harness.model.dtypes import Dtype
from harness.wire.arrays import BLOCK, Array, Outputs, Stored, blocks

# Correct kernels differ in their order of summation, and their errors by about this much.
ROUNDING_FACTOR = 16


def _flat(array: Stored, part: slice) -> Array:
    return array.mapped().reshape(-1)[part].astype(np.float64)


def _differences(got: Array, reference: Array) -> Array:
    """NaN and infinity are right where the reference has them too."""
    same = (got == reference) | (np.isnan(got) & np.isnan(reference))
    with np.errstate(invalid="ignore"):
        return np.where(same, 0.0, np.abs(got - reference))


def rounding_allowance(rounded: Stored, exact: Stored, eps: float, scale: float) -> float:
    """What another contender may be off by, given one contender's output in two precisions."""
    largest = eps * np.finfo(float).tiny
    for part in blocks(exact.mapped().size, 1):
        reference = _flat(exact, part)
        # A contender that happens to be exact still leaves the others one rounding.
        errors = np.maximum(
            _differences(_flat(rounded, part), reference), eps * np.abs(reference) / 2
        )
        largest = max(largest, errors[np.isfinite(errors)].max(initial=0))
    return float(ROUNDING_FACTOR * scale * largest)


def looseness(allowed: float, reference: Stored) -> float:
    """A tolerance as a share of the largest value. From 1 up, an output of zeros would pass."""
    parts = (np.abs(_flat(reference, part)) for part in blocks(reference.mapped().size, 1))
    largest = max((part[np.isfinite(part)].max(initial=0) for part in parts), default=0)
    return allowed / float(largest) if largest else 0.0


@dataclass
class ArraysCheck:
    reference: Outputs
    allowed: dict[str, Stored | float]
    dtype: Dtype
    criterion: str
    """Against what, and within what."""

    def __post_init__(self) -> None:
        self.method = f"every element {self.criterion}"

    def comparable(self, outputs: Outputs) -> Array:
        some = slice(BLOCK // len(self.reference))
        return np.concatenate([_flat(outputs[name], some) for name in self.reference])

    def judge(self, outputs: Outputs) -> Outcome:
        if outputs.keys() != self.reference.keys():
            return Outcome(
                f"it returned the arrays {list(outputs)}, expected {list(self.reference)}"
            )
        outcomes = [self.judge_one(name, outputs[name]) for name in self.reference]
        for name, outcome in zip(self.reference, outcomes, strict=True):
            if outcome.failure and name:
                cause = f": {outcome.cause}" if outcome.cause else ""
                outcome.cause = f"the first output that diverges is {name!r}{cause}"
                outcome.evidence = Evidence.MATCH
            if outcome.failure or outcome.unsupported:
                # An error on record says that all the outputs can be set beside another cell's.
                if any(each.error is None for each in outcomes):
                    outcome.error = None
                return outcome
        return Outcome(
            error=max(each.error or 0.0 for each in outcomes),
            bound_used=max(each.bound_used or 0.0 for each in outcomes),
        )

    def judge_one(self, name: str, output: Stored) -> Outcome:
        reference, got = self.reference[name].mapped(), output.mapped()
        floating = reference.dtype.kind == "f"
        # Frameworks differ in the width of the integers that they return, and that harms nobody.
        dtype = got.dtype if not floating and got.dtype.kind in "iub" else reference.dtype
        if wrong := wrong_form(got, reference.shape, self.dtype.storage if floating else dtype):
            return wrong
        limit = self.allowed[name]
        limits = np.broadcast_to(limit.mapped() if isinstance(limit, Stored) else limit, got.shape)
        errors, worst, at, failing = [0.0], 0.0, 0, 0
        for part in blocks(got.size, 1):
            truth = _flat(self.reference[name], part)
            if floating and (np.abs(truth[np.isfinite(truth)]) > self.dtype.largest).any():
                return Outcome(unsupported=f"the true result overflows {self.dtype.name}")
            differences = _differences(_flat(output, part), truth)
            used = share(differences, limits.flat[part])
            errors.append(differences.max())
            failing += int((used > 1).sum())
            if used.max() > worst:
                worst, at = float(used.max()), part.start + int(used.argmax())
        outcome = Outcome(
            error=finite_max(np.array(errors)), bound_used=finite_max(np.array(worst))
        )
        if failing:
            place = np.unravel_index(at, got.shape)
            figures = got[place], reference[place], limits[place]
            worst_one = worst_of(failing, got.size, got.size, place, *figures)
            outcome.failure = f"{worst_one} (checked {self.criterion})"
        return outcome
