"""How a cell's speed changed between two runs, with the machine's drift removed.

A machine's speed drifts from one run to the next, so a cell's two times cannot simply be divided.
But the cells of one case share their rounds, so whatever slowed the machine slowed them all. A cell
is therefore judged against *controls*: the other cells of its case whose code did not change. If it
took 1.0 times a control's time in the old run and 1.3 times in the new, it became 1.3 times slower.

A *cell* is one implementation run on one *case*, which is a workload at one shape. A *contender* is
a framework in one Python interpreter. In a *round*, each cell of a case is timed once. A *shift* is
the change in a cell's time that remains once the drift is removed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, median_high, median_low

from harness.model.results import Cell, seconds
from harness.stats.estimates import MIN_ROUNDS
from harness.stats.verdicts import versus, waited_for_a_core

# A busy machine does not slow all frameworks alike, so a cell may drift by this factor against a
# control.
UNEVEN_DRIFT = 1.06
# Quick calls are mostly interpreter and hand-offs between threads, which drift in their own ways:
# between unchanged runs, one in ten such cells at 64×64 moved over 1.42× against its controls.
QUICK_CALL_S = 2e-3
QUICK_UNEVEN_DRIFT = 1.5
MACHINE_DRIFT = 2.0  # a shared machine's speed changes by this factor within minutes
MIN_POOLED_CASES = 3  # the fewest cases whose shifts `pool_shifts` combines
# This factor turns the half-width of a 99% interval into that of a one-sided 95% bound. With it,
# over 16 runs, a true slowdown of 10% failed `--fail-slower 10%` 1 time in 50.
ONE_SIDED_FACTOR = 0.64
# The drift that all of a contender's cases share, and that pooling therefore does not remove. It is
# on a log scale, so it means about ±6%.
COMMON_DRIFT = 0.06


@dataclass(frozen=True)
class Pair:
    """One cell's results in the old run and in the new one."""

    old: Cell
    new: Cell

    @property
    def ratio(self) -> float:
        """The new time divided by the old, with the machine's drift still in it."""
        return seconds(self.new) / seconds(self.old)

    @property
    def rounds(self) -> int:
        """The number of samples in the run that took fewer."""
        return min(len(self.old.samples_s), len(self.new.samples_s))

    @property
    def has_one_subject(self) -> bool:
        """Whether both runs gave the same function the same kind of arguments."""
        return self.old.subject == self.new.subject

    @property
    def is_disturbed(self) -> bool:
        """Whether other programs kept the cell waiting for a core in either run."""
        return waited_for_a_core(self.old) or waited_for_a_core(self.new)


@dataclass(frozen=True)
class Shift:
    """An estimate of how a cell's time would have changed if the machine's speed had not."""

    ratio: float
    """The new time divided by the old, so over 1 is slower."""
    low: float
    high: float
    """`low` and `high` are the ends of the ratio's interval."""
    controls: int
    """The number of unchanged cells that it was measured against. With 0, no drift was removed."""
    doubt: str | None
    """Why the estimate should not be trusted, or None if there is no such reason."""


def estimate_shift(pair: Pair, controls: Sequence[Pair]) -> Shift:
    """Estimate how one cell's time changed. `controls` are the unchanged cells of its case.

    Each control that was undisturbed and has enough rounds gives an estimate of its own, and the
    result is their median. With no such control, or too few rounds, the drift is left in.
    """
    doubt = "threads waited for a core: run on a quieter machine" if pair.is_disturbed else None
    usable = [control for control in controls if _is_usable(control)]
    if pair.rounds < MIN_ROUNDS or not usable:
        return _uncorrected_shift(pair, doubt)

    drift = median(control.ratio for control in usable)
    if doubt is None and not 1 / MACHINE_DRIFT <= drift <= MACHINE_DRIFT:
        doubt = "the controls moved over twofold too, which may be more than drift"
    estimates = [_corrected_shift(pair, control) for control in usable]
    return Shift(
        ratio=median(estimate.ratio for estimate in estimates),
        low=median_low(estimate.low for estimate in estimates),
        high=median_high(estimate.high for estimate in estimates),
        controls=len(usable),
        doubt=doubt,
    )


def pool_shifts(shifts: Sequence[Shift]) -> Shift | None:
    """Combine one contender's shifts in several cases. Return None if too few can be trusted.

    One case's uneven drift often hides even a 30% slowdown, but it averages out over the cases.
    The result is a geometric mean, with each case weighted by the inverse of its variance.
    """
    usable = [case for case in shifts if case.controls and not case.doubt]
    if len(usable) < MIN_POOLED_CASES:
        return None
    log_ratios = [math.log(case.ratio) for case in usable]
    log_half_widths = [math.log(case.high / case.low) / 2 for case in usable]
    weights = [half_width**-2 for half_width in log_half_widths]
    log_mean = fmean(log_ratios, weights)
    log_margin = max(ONE_SIDED_FACTOR / math.sqrt(sum(weights)), COMMON_DRIFT)
    return Shift(
        ratio=math.exp(log_mean),
        low=math.exp(log_mean - log_margin),
        high=math.exp(log_mean + log_margin),
        controls=min(case.controls for case in usable),
        doubt=None,
    )


def _is_usable(control: Pair) -> bool:
    return not control.is_disturbed and control.rounds >= MIN_ROUNDS


def _uncorrected_shift(pair: Pair, doubt: str | None) -> Shift:
    """Return the raw ratio, in an interval that covers every sample and the machine's drift."""
    lowest_sampled = min(pair.new.samples_s) / max(pair.old.samples_s)
    highest_sampled = max(pair.new.samples_s) / min(pair.old.samples_s)
    low = min(lowest_sampled, pair.ratio / MACHINE_DRIFT)
    high = max(highest_sampled, pair.ratio * MACHINE_DRIFT)
    return Shift(pair.ratio, low, high, controls=0, doubt=doubt)


def _corrected_shift(pair: Pair, control: Pair) -> Shift:
    """Return how the cell's ratio to one unchanged cell moved from the old run to the new."""
    before = versus(pair.old, control.old)
    after = versus(pair.new, control.new)
    ratio = after.ratio / before.ratio
    uneven_drift = QUICK_UNEVEN_DRIFT if seconds(pair.new) < QUICK_CALL_S else UNEVEN_DRIFT
    # The quotient is lowest if `after` is at its low end and `before` at its high end.
    factor_down = _combine_errors(after.ratio / after.low, before.high / before.ratio, uneven_drift)
    factor_up = _combine_errors(after.high / after.ratio, before.ratio / before.low, uneven_drift)
    return Shift(ratio, ratio / factor_down, ratio * factor_up, controls=1, doubt=None)


def _combine_errors(*factors: float) -> float:
    """Combine independent errors, each a factor such as 1.06, in quadrature on a log scale."""
    log_errors = [math.log(factor) for factor in factors]
    return math.exp(math.hypot(*log_errors))
