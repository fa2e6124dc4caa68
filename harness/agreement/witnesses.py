"""What one function answers on a case's inputs, in the widest precision that it runs in."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from harness.agreement.arrays import Arrays, compare, differences, loaded, widened
from harness.agreement.operands import Sample, Store, cast
from harness.model.dtypes import DTYPES, Dtype, of_array
from harness.wire.arrays import Array, Outputs, is_float
from harness.wire.errors import Failure

SINGLE, DOUBLE = DTYPES["float32"], DTYPES["float64"]
SAMPLED = 2**16


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    call: Callable[[Sample], Outputs]
    identity: Hashable = None
    """Shared by contenders that run the same entry, which then has one vote."""


def coarsest(*dtypes: Dtype) -> Dtype:
    return max(dtypes, key=lambda dtype: dtype.operand_eps)


def sampled(values: Array) -> Array:
    """An even sample of its finite values."""
    some = values.reshape(-1)[:: values.size // SAMPLED | 1]
    return np.asarray(some[np.isfinite(some)])


def middle(values: Array) -> float:
    return float(np.median(values)) if values.size else 0.0


class Inputs:
    """A case's inputs as they are timed, and in other precisions."""

    def __init__(self, samples: Sequence[Sample], dtype: Dtype, store: Store) -> None:
        self.samples, self.dtype, self.store = list(samples), dtype, store
        self.stored_as = DTYPES[dtype.stored_as]
        self.precisions = list(dict.fromkeys([DOUBLE, SINGLE, self.stored_as]))
        self.cast = cache(self._cast)

    def _cast(self, place: int, precision: Dtype) -> Sample:
        sample = self.samples[place]
        return sample if precision == self.stored_as else cast(sample, precision, self.store)


@dataclass(eq=False)
class Witness:
    function: Function
    given: Dtype
    """The precision of the inputs that it took."""
    answers: list[Outputs]
    """For the first input, and for the second unless it refused that."""
    refusal: Failure | None = None
    returns: dict[str, str] = field(default_factory=dict)
    """The dtype of each float output, for the inputs as they are timed."""
    errors: dict[str, Array] = field(default_factory=dict)
    """A sample of each output's rounding errors, in units of ε."""

    @classmethod
    def hear(cls, function: Function, inputs: Inputs, only: Dtype | None = None) -> "Witness":
        """Raises the Failure of the timed precision if it runs in none."""
        failures = {}
        for precision in [only] if only else inputs.precisions:
            try:
                witness = cls(function, precision, [function.call(inputs.cast(0, precision))])
                break
            except Failure as failure:
                failures[precision] = failure
        else:
            raise failures[only or inputs.stored_as]
        try:
            for place in range(1, len(inputs.samples)):
                witness.answers.append(function.call(inputs.cast(place, precision)))
        except Failure as failure:
            witness.refusal = failure
        return witness

    def __post_init__(self) -> None:
        dtypes = (output.mapped().dtype for output in self.answers[0].values())
        self.precision = coarsest(self.given, *(of_array(d) for d in dtypes if is_float(d)))

    @property
    def name(self) -> str:
        return self.function.name

    def is_steady(self, inputs: Inputs) -> bool:
        """Whether it gives the first input the same answer again."""
        first, eps = loaded(self.answers[0]), max(256 * self.precision.eps, SINGLE.eps)
        try:
            again = loaded(self.function.call(inputs.cast(0, self.given)))
        except Failure:
            return False
        sizes = {name: abs(sampled(widened(a))).max(initial=0) for name, a in first.items()}
        allowed = {n: np.asarray(eps * sizes[n] * is_float(a.dtype)) for n, a in first.items()}
        return compare(again, first, allowed)[1] is None

    def share_changed(self, outputs: Outputs) -> float:
        """Of its outputs' values, from those for the first input to these."""
        first, second = loaded(self.answers[0]), loaded(outputs)
        if [(n, a.shape) for n, a in first.items()] != [(n, a.shape) for n, a in second.items()]:
            return 1.0
        same = sum(int((differences(second[n], array) == 0).sum()) for n, array in first.items())
        return 1 - same / max(sum(array.size for array in first.values()), 1)

    def measure_rounding(self, inputs: Inputs) -> None:
        """float64's own cannot be seen from float64, so float32's stands for it."""
        coarse = coarsest(inputs.stored_as, SINGLE)
        runs: list[tuple[Arrays, Arrays]] = []
        with suppress(Failure):
            for place, answer in enumerate(self.answers if self.given.eps < coarse.eps else []):
                exact = loaded(answer)
                runs.append((loaded(self.function.call(inputs.cast(place, coarse)), exact), exact))
        own = loaded(self.answers[0]) if self.given == inputs.stored_as else runs and runs[0][0]
        self.returns = {n: a.dtype.name for n, a in (own or {}).items() if is_float(a.dtype)}
        for name in self.answers[0] if runs and self.precision.eps < coarse.eps else ():
            pairs = [(got.get(name), exact.get(name)) for got, exact in runs]
            gaps = [
                sampled(differences(got, exact))
                for got, exact in pairs
                if got is not None and exact is not None and got.shape == exact.shape
            ]
            if gaps:
                self.errors[name] = np.concatenate(gaps) / coarse.eps
