"""A workload from a user's Python file. The file itself is only ever run in a worker."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from harness.agreement.arrays import ROUNDING_FACTOR, ArraysCheck, looseness, rounding_allowance
from harness.agreement.outcome import Check
from harness.data.matrix import Matrix
from harness.model.dtypes import DTYPES, Dtype
from harness.wire import messages
from harness.wire.arrays import Outputs, Stored
from harness.wire.errors import Failure, InputError
from harness.workloads.base import Case, InputContext, Shape, Workload

LOOSE = 0.01  # a tolerance this large a share of the result is worth a mention


def _converted(context: InputContext, operands: Sequence[Stored], dtype: Dtype) -> list[Stored]:
    """Floating-point operands in `dtype`. Integers, such as token ids, stay as they are."""
    try:
        with np.errstate(over="raise"):
            return [
                context.store(each.mapped().astype(dtype.storage))
                if each.mapped().dtype.kind in "fV"
                else each
                for each in operands
            ]
    except FloatingPointError:
        raise Failure("unsupported", f"an input is too large for {dtype.name}") from None


class UserWorkload(Workload):
    """Runs the file's own NumPy code through `request`, which asks a process made for that."""

    file: str
    shortens_squares = False
    allows_split_sums = False

    def __init__(self, path: str, request: Callable[[messages.Request[Any]], Any]) -> None:
        self.request = request
        if not Path(path).is_file():
            raise InputError(f"there is no workload file {path}")
        self.path, self.file, self.name = path, str(Path(path).resolve()), Path(path).stem
        try:
            self.described = self.ask(messages.DescribeFile(self.file))
        except Failure as failure:
            raise InputError(failure.reason) from None
        self.defaults = tuple(self.described.shapes)
        self.parameters = {}
        self.input_sizes: dict[Shape, int] = {}
        self.has_own_reference = self.described.has_reference and self.described.has_bound

    def ask(self, request: messages.Request[messages.R]) -> messages.R:
        try:
            return cast(messages.R, self.request(request))
        except Failure as failure:
            raise Failure(failure.status, f"{self.path}: {failure.reason}") from None

    def runs_in(self, adapter: messages.Description) -> bool:
        return adapter.name in self.described.adapters

    def shape_from(self, numbers: Shape) -> Shape:
        return numbers

    def shape_of(self, data: Sequence[Matrix]) -> Shape:
        return tuple(data[0].values.shape)

    def rehearse(self, case: Case) -> None:
        if case.data:
            self.input_sizes[case.shape] = sum(math.prod(m.values.shape) for m in case.data)
            return
        try:
            # A reference may be slow, so it is tried at the first shape only.
            request = messages.Rehearse(self.file, case.shape, not self.input_sizes)
            self.input_sizes[case.shape] = self.ask(request)
        except Failure as failure:
            if failure.status == "error":  # a shape that is merely too large costs only its cells
                raise InputError(f"{failure.reason} (at {self.shape_text(case.shape)})") from None

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        return self.input_sizes.get(case.shape, 0), 0  # the outputs are not known before a call

    def inputs(self, context: InputContext) -> list[Stored]:
        case = context.case
        if case.data:
            return [context.store(context.matrix(place, ())) for place in range(len(case.data))]
        made = self.ask(messages.MakeInputs(self.file, case.shape, context.seed, context.stem()))
        return _converted(context, made, context.dtype)

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        dtype, wide = context.dtype, _converted(context, operands, DTYPES["float64"])
        has_reference, has_bound = self.described.has_reference, self.described.has_bound

        def from_file(name: str, *arguments: float) -> Outputs:
            return self.ask(
                messages.CallInFloat64(self.file, name, arguments, wide, context.stem())
            )

        assert context.first_contender
        # float64's rounding cannot be seen from float64, so float32's is scaled down to it.
        coarse = DTYPES["float32"] if dtype.name == "float64" else dtype
        runs = [] if has_bound else [_converted(context, operands, coarse)]
        if not self.has_own_reference:
            label, (exact, *rounded) = context.first_contender([wide, *runs])
        reference = from_file("reference") if has_reference else exact
        truth = "the file's float64 reference" if has_reference else f"{label} run in float64"
        if not reference or any(a.mapped().dtype.kind not in "biuf" for a in reference.values()):
            raise Failure("error", f"{truth} must give arrays of real numbers")

        allowed: dict[str, Stored | float] = {}
        if has_bound:
            bounds = from_file("bound", dtype.operand_eps)
            for name, array in reference.items():
                bound = bounds.get(name) or bounds.get("")
                if not bound or not _broadcasts(bound, array):
                    raise Failure("error", f"{self.path}: bound does not fit the output {name!r}")
                allowed[name] = bound
            within = "the file's bound"
        else:
            scale, shares = dtype.operand_eps / coarse.eps, []
            for name, array in reference.items():
                own = (each.get(name) for each in (exact, *rounded))
                if not all(each and each.mapped().shape == array.mapped().shape for each in own):
                    raise Failure(
                        "error",
                        f"{label}, whose rounding sets the tolerance, lacks the output {name!r} "
                        "or gives it another shape: mend it, or list another framework first",
                    )
                floating = array.mapped().dtype.kind == "f"
                allowance = rounding_allowance(rounded[0][name], exact[name], coarse.eps, scale)
                allowed[name] = allowance if floating else 0.0
                shares.append(looseness(allowance, array) if floating else 0.0)
            within = f"{ROUNDING_FACTOR} times {label}'s own rounding error"
            if min(shares) >= 1:
                raise Failure(
                    "unsupported",
                    f"{within} in {dtype.name} is more than the result itself, so no answer could "
                    "be told from a wrong one: write a bound, or list another framework first",
                )
            if max(shares) >= LOOSE:
                within += f" (up to {max(shares):.0%} of an output's largest value)"
        return ArraysCheck(reference, allowed, dtype, f"against {truth}, within {within}")


def _broadcasts(bound: Stored, array: Stored) -> bool:
    try:
        np.broadcast_to(bound.mapped(), array.mapped().shape)
    except ValueError:
        return False
    return True
