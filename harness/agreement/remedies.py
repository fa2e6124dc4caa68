"""Suggesting an `accept` rule that would pass an output which has failed its check.

An `accept` rule is the user's statement of how close is close enough. Some functions are meant to
differ, as a quantised model differs from the original. The message of a mismatch therefore ends
with a rule that the user can copy. These are tried in order, and the first that the outputs really
meet is offered:

1. tolerances, such as "rtol=0.001,atol=1e-05";
2. a function that ignores shape, signs or order (see `likeness.py`);
3. a tiny "atol" alone, for outputs that may be zeros with noise;
4. a least cosine for each row, such as "cosine=0.99".
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.agreement.allowances import ANY_VALUES, Tolerances, typical_size_of
from harness.agreement.comparison import compare, share_changed
from harness.agreement.distances import least_cosine, numeric_pairs
from harness.agreement.likeness import ResultPair, find_likeness
from harness.agreement.result_parts import read_result
from harness.wire.arrays import Outputs, is_float

# A rule allows this multiple of the difference that was seen, as another run may round differently.
MARGIN = 2
NOISE_MARGIN = 10  # the same, for outputs that may be zeros with noise

MIN_RTOL = 1e-12  # the tightest that is offered
MAX_RTOL = 0.05  # a looser one would be advice to hide a mistake
MAX_NOISE_ATOL = 1e-8  # a larger difference is not taken for noise around zero
MIN_SCALE = 1e-290  # it keeps rtol times the scale from underflowing
COSINE_LIMITS = (0.999, 0.99)  # the ones that may be offered, strictest first

ANY_RULE = '"any"'
FUNCTION_PLACEHOLDER = "lambda got, expected: YOUR_TEST"


@dataclass(frozen=True)
class Remedy:
    """Advice for the user whose output has failed its check."""

    advice: str
    cause: str | None = None
    """The one respect in which the outputs differ, such as their signs. None means not known."""


def advice_for_unrepeatable(accept_template: str) -> str:
    """Return the advice for a function whose output changes from call to call."""
    return f"To time it without a check, give {accept_template.format(ANY_RULE)}"


@dataclass
class Remedies:
    """Finds remedies for the functions' outputs on one set of inputs, in one dtype."""

    expected: Sequence[Outputs]
    """For each input, what `accept` would hold outputs to: the reference's or first function's."""
    timed_outputs: Sequence[Sequence[Outputs]]
    """For each function, its outputs for each input in the timed dtype."""
    accept_template: str
    """How this user writes a rule, with {} for the rule, such as "accept={}"."""

    def for_input(self, input_index: int) -> Callable[[Outputs], Remedy]:
        """Return a function that finds the remedy for outputs that have failed on this input."""
        return partial(self._find_remedy, input_index)

    def _find_remedy(self, input_index: int, failed_outputs: Outputs) -> Remedy:
        expected = [read_result(outputs) for outputs in self.expected]
        failed_pairs = []
        # `expected` may lack this input, such as one that the harness made up and no rule judges.
        if input_index < len(expected):
            failed_pairs.append((read_result(failed_outputs), expected[input_index]))
        all_pairs = list(failed_pairs)
        for function_outputs in self.timed_outputs:
            for outputs, expected_result in zip(function_outputs, expected, strict=False):
                all_pairs.append((read_result(outputs), expected_result))

        # A rule that passes every function is best. The next best passes the one that has failed.
        for pairs in (all_pairs, failed_pairs):
            # The failed function may be the very one that `accept` would hold the others to. It is
            # then paired with itself, which shows no difference to write a rule for.
            if _are_identical(pairs):
                continue
            remedy = self._remedy_that_passes(pairs)
            if remedy:
                return remedy
        return Remedy(
            "If the difference is meant, say what is close enough with "
            f"{self._as_accept(FUNCTION_PLACEHOLDER)}. "
            f"To time them without a check, give {self._as_accept(ANY_RULE)}"
        )

    def _remedy_that_passes(self, pairs: Sequence[ResultPair]) -> Remedy | None:
        """Return the first kind of rule that every pair meets, or None if there is none."""
        scale = _small_scale(pairs)
        if rule := _tolerance_rule(pairs, scale):
            return Remedy(f"If that is close enough for you, give {self._as_accept(rule)}")
        if likeness := find_likeness(pairs, scale):
            if likeness.accept_source:
                advice = f"give {self._as_accept(likeness.accept_source)}"
            else:
                advice = f"say so with {self._as_accept(FUNCTION_PLACEHOLDER)}"
            return Remedy(f"If that is no matter, {advice}", cause=likeness.description)
        if rule := _noise_rule(pairs):
            return Remedy(f"If these are zeros with some noise, give {self._as_accept(rule)}")
        if rule := _cosine_rule(pairs):
            return Remedy(f"If that is close enough for you, give {self._as_accept(rule)}")
        return None

    def _as_accept(self, rule: str) -> str:
        return self.accept_template.format(rule)


def _are_identical(pairs: Sequence[ResultPair]) -> bool:
    return all(share_changed(got, expected) == 0 for got, expected in pairs)


def _round_up(value: float) -> float:
    """Return the least of ..., 0.5, 1, 2, 5, 10, 20, ... that is no smaller than `value`."""
    exponent = math.floor(math.log10(value))
    # Parsing gives the float nearest to the decimal, where multiplying might not.
    candidates = [float(f"{digit}e{exponent}") for digit in (1, 2, 5, 10)]
    threshold = value * (1 - 1e-9)  # a value that is over a candidate only by rounding stays there
    return next(candidate for candidate in candidates if candidate >= threshold)


def _small_scale(pairs: Sequence[ResultPair]) -> float:
    """Return a power of ten at or below the typical size of every non-zero expected output.

    A suggested rule's atol is this scale times its rtol.
    """
    typical_sizes: list[float] = []
    for _, expected in pairs:
        typical_sizes.extend(typical_size_of(part.sample) for part in expected.values())
    smallest = min((size for size in typical_sizes if size > 0), default=1.0)
    return 10.0 ** math.floor(math.log10(max(smallest, MIN_SCALE)))


def _largest_scaled_error(pairs: Sequence[ResultPair], tolerances: Tolerances) -> float:
    """Return the least factor on `tolerances` that would pass every pair. NaN means none would."""
    factors = []
    for got, expected in pairs:
        comparison = compare(got, expected, dict.fromkeys(expected, tolerances))
        factors.append(comparison.allowance_used)
    return float(np.max(factors))


def _tolerance_rule(pairs: Sequence[ResultPair], scale: float) -> str | None:
    """Return a rule that passes every pair, with an rtol and an atol of `scale` times that.

    Return None if no rtol up to `MAX_RTOL` would do.
    """
    needed_rtol = MARGIN * _largest_scaled_error(pairs, Tolerances(rtol=1, atol=scale))
    if math.isnan(needed_rtol) or needed_rtol > MAX_RTOL:
        return None
    rtol = _round_up(max(needed_rtol, MIN_RTOL))
    return f'"rtol={rtol:g},atol={rtol * scale:g}"'


def _noise_rule(pairs: Sequence[ResultPair]) -> str | None:
    """Return a rule for outputs that may be zeros with noise, or None if they differ by more."""
    needed_atol = NOISE_MARGIN * _largest_scaled_error(pairs, Tolerances(rtol=0, atol=1))
    if 0 < needed_atol < MAX_NOISE_ATOL:
        return f'"atol={_round_up(needed_atol):g}"'
    return None


def _cosine_rule(pairs: Sequence[ResultPair]) -> str | None:
    """Return a rule with the strictest of `COSINE_LIMITS` that every pair meets with a margin.

    Return None if there is none, or if some numeric output is not an array of several floats.
    """
    least = 1.0
    for got, expected in pairs:
        comparison = compare(got, expected, dict.fromkeys(expected, ANY_VALUES))
        if comparison.difference:
            return None
        for got_part, expected_part in numeric_pairs(comparison.aligned, expected).values():
            if math.prod(expected_part.shape) < 2 or not is_float(expected_part.dtype):
                return None
            least = min(least, least_cosine(got_part, expected_part))
    least_with_margin = 1 - MARGIN * (1 - least)
    for limit in COSINE_LIMITS:
        if least_with_margin > limit:
            return f'"cosine={limit}"'
    return None
