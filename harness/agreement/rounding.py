"""How far rounding may move each element of a function that we did not write.

An element's unit is how far it moves when the inputs move by ε, or the output's median move if that
is more, plus ε times its size. docs/ports.md has the measurements behind the factors.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from harness.agreement.arrays import Arrays, differences, loaded, widened
from harness.agreement.operands import cast, floats, has_fractions, moved
from harness.agreement.witnesses import DOUBLE, SINGLE, Inputs, Witness, coarsest, middle, sampled
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Stored, is_float
from harness.wire.errors import Failure

UNITS = 256
DOUBLE_UNITS = 8  # of float32, for a run in float64
HALF_UNITS = 16  # 256 would be all of a bfloat16's digits, and kernels sum those in float32
SHARED_LOSS = 32  # times the smallest median error of any function: what none of them avoids
NOISE = 8  # times the largest error of any function, for an output that is all rounding
DRAWS = 2


def units(level: Dtype) -> int:
    return UNITS if level.bits >= SINGLE.bits else HALF_UNITS


class Sensitivity:
    """Of one witness, which stands for the truth."""

    def __init__(self, truth: Witness, inputs: Inputs) -> None:
        self.truth, self.inputs = truth, inputs
        self.changes, self.by_units = cache(self._changes), cache(self._by_units)

    def _changes(self, place: int, level: Dtype) -> Arrays | None:
        """The most that each element moves when the inputs move by half the allowance.

        So far, and both ways, so that an element beside a kink or a near-tie is seen to jump.
        """
        inputs, reach = self.inputs, units(level) / 2 * level.operand_eps
        wide, truth = inputs.cast(place, DOUBLE), loaded(self.truth.answers[place])
        largest: Arrays | None = None
        for draw in range(2 * DRAWS if floats(wide) else 0):
            with suppress(Failure):
                seed, sign = 1 + draw // 2 + DRAWS * place, (-1) ** draw
                near = moved(wide, sign * reach, seed, inputs.store)
                given = cast(near, self.truth.given, inputs.store)
                outputs = self.truth.function.call(given)
                got = loaded(outputs)
                if all(name in got and got[name].shape == a.shape for name, a in truth.items()):
                    gaps = {name: differences(got[name], array) for name, array in truth.items()}
                    if has_fractions(wide) or _smooth(gaps, truth, reach):
                        largest = {n: np.fmax(largest[n] if largest else 0, gaps[n]) for n in gaps}
                spent = [each for each in (*near, *given) if each not in wide]
                for each in [*spent, *outputs.values()]:
                    with suppress(OSError):  # a large case would otherwise fill the disk
                        Path((each if isinstance(each, Stored) else each.data).path).unlink()
        return largest

    def _by_units(self, level: Dtype) -> list[Arrays]:
        """The allowance for each input."""
        places, share = range(len(self.inputs.samples)), units(level) * level.operand_eps
        changes, found = [self.changes(place, level) for place in places], []
        for own, answer in zip(changes, self.truth.answers, strict=False):
            allowed = {}
            for name, truth in loaded(answer).items():
                change = own[name] if own else np.zeros(())
                if not is_float(truth.dtype):
                    allowed[name] = np.where(change > 0, np.inf, 0.0)
                    continue
                size = np.nan_to_num(abs(widened(truth)), posinf=0)
                # Both inputs count, since an output of one element has only two draws on each.
                moves = [
                    2 * middle(sampled(each[name])) for each in changes if each and name in each
                ]
                usual = max(moves, default=0.0) if own else share * middle(sampled(size))
                allowed[name] = np.maximum(2 * change, usual) + share * size
            found.append(allowed)
        return found

    def _is_noise(self, name: str) -> bool:
        """Whether an output is zero but for rounding, or ill-conditioned enough to be so."""
        allowed = self.by_units(coarsest(SINGLE, self.truth.precision))[0][name]
        size = abs(widened(self.truth.answers[0][name].mapped()))
        return bool(2 * (size > 4 * allowed).sum() <= (size > 0).sum())

    def allowed(
        self, level: Dtype, witnesses: Sequence[Witness], finer: bool = False
    ) -> list[Arrays]:
        """`finer` is for runs in float64: it has room for a constant in float32, but not a sum."""
        underflow = np.finfo(level.accumulator).tiny + units(level) * level.tiny * level.eps
        floors = {}
        for name, output in self.truth.answers[0].items():
            seen = [each for each in witnesses if name in each.errors]
            if not is_float(output.mapped().dtype):
                floors[name] = 0.0
                continue
            if seen and self._is_noise(name):
                errors = NOISE * max(each.errors[name].max(initial=0) for each in seen)
            elif len({each.function.identity for each in seen}) > 1:  # none may excuse itself
                errors = SHARED_LOSS * min(middle(each.errors[name]) for each in seen)
            else:
                errors = 0.0
            floors[name] = errors * level.operand_eps + underflow
        found = self.by_units(level)
        if finer:
            found = list(map(_narrowed, found, self.by_units(DOUBLE)))
        return [
            {name: np.maximum(array, floors.get(name, 0.0)) for name, array in each.items()}
            for each in found
        ]


def _narrowed(single: Arrays, double: Arrays) -> Arrays:
    """An integer that may be anything near a tie may be so only near one in float64."""
    return {
        name: np.fmax(double[name], np.where(np.isinf(array), 0, array * DOUBLE_UNITS / UNITS))
        for name, array in single.items()
    }


def _smooth(gaps: Arrays, truth: Arrays, reach: float) -> bool:
    """Whether whole numbers could be moved: a function that takes them for labels jumps."""
    return all(
        gap.max(initial=0) <= reach**0.5 * abs(sampled(widened(truth[name]))).max(initial=0)
        for name, gap in gaps.items()
    )


def tells_something(truth: Array, allowed: Array, level: Dtype) -> bool:
    """Whether zeros in its place would fail, or it is zero and next to nothing else would pass."""
    if not truth.size:
        return True
    if not is_float(truth.dtype):
        return bool((allowed == 0).any())
    size = abs(widened(truth))
    return bool(((size > allowed) | ((size == 0) & (allowed <= 2 * level.tiny))).any())
