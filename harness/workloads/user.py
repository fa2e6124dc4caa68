"""A workload from a user's Python file. The file itself is only ever run in a worker."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.agreement.arrays import ROUNDING_FACTOR, ArraysCheck, looseness, rounding_allowance
from harness.agreement.outcome import Check, Outputs
from harness.dtypes import DTYPES, Dtype
from harness.errors import InputError
from harness.run.process import Process
from harness.worker.arrays import Stored
from harness.worker.protocol import Failure
from harness.workloads.base import Case, Desk, Shape, Workload

if TYPE_CHECKING:
    from harness.data.matrix import Matrix

PATIENCE_S = 600.0  # for the file's own NumPy code, which is not what --timeout is about
LOOSE = 0.01  # a tolerance this large a share of the result is worth a mention


def _converted(desk: Desk, operands: Sequence[Stored], dtype: Dtype) -> list[Stored]:
    """Floating-point operands in `dtype`. Integers, such as token ids, stay as they are."""
    try:
        with np.errstate(over="raise"):
            return [
                desk.store(each.mapped().astype(dtype.storage))
                if each.mapped().dtype.kind in "fV"
                else each
                for each in operands
            ]
    except FloatingPointError:
        raise Failure("unsupported", f"an input is too large for {dtype.name}") from None


class UserWorkload(Workload):
    def __init__(self, path: str) -> None:
        if not Path(path).is_file():
            raise InputError(f"there is no workload file {path}")
        self.path, self.file, self.name = path, str(Path(path).resolve()), Path(path).stem
        try:
            self.described = self.ask("describe")
        except Failure as failure:
            raise InputError(failure.reason) from None
        self.defaults = tuple(self.described["shapes"])
        self.parameters = {}
        self.input_sizes: dict[Shape, int] = {}
        self.has_own_yardstick = self.described["has_reference"] and self.described["has_bound"]

    def ask(self, function: str, **arguments: Any) -> Any:
        try:
            with Process() as process:
                return process.request(f"user.{function}", PATIENCE_S, file=self.file, **arguments)
        except Failure as failure:
            raise Failure(failure.status, f"{self.path}: {failure.reason}") from None

    @property
    def argument(self) -> str:
        return self.path

    def runs_in(self, adapter: str, methods: Sequence[str]) -> bool:
        return adapter in self.described["adapters"]

    def shape_from(self, numbers: Shape) -> Shape:
        return numbers

    def shape_text(self, shape: Shape) -> str:
        return "x".join(map(str, shape))

    def shape_of(self, data: "Sequence[Matrix]") -> Shape:
        return tuple(data[0].values.shape)

    def complete(self, case: Case) -> Case:
        """A fault in the file's own code stops the run before anything is measured."""
        if case.data:
            self.input_sizes[case.shape] = sum(math.prod(m.values.shape) for m in case.data)
            return case
        try:
            # A reference may be slow, so it is tried at the first shape only.
            size = self.ask("rehearse", shape=case.shape, yardsticks=not self.input_sizes)
            self.input_sizes[case.shape] = size
        except Failure as failure:
            if failure.status == "error":  # a shape that is merely too large costs only its cells
                raise InputError(f"{failure.reason} (at {self.shape_text(case.shape)})") from None
        return case

    def program(self, case: Case, mode: str) -> dict[str, Any]:
        return super().program(case, mode) | {"file": self.file}

    def flops(self, case: Case, mode: str = "eager") -> None:
        return None

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        return self.input_sizes.get(case.shape, 0), 0  # the outputs are not known before a call

    def inputs(self, desk: Desk) -> list[Stored]:
        case = desk.case
        if case.data:
            return [desk.store(desk.matrix(place, ())) for place in range(len(case.data))]
        paths = self.ask("inputs", shape=case.shape, seed=desk.seed, stem=desk.stem())
        return _converted(desk, list(map(Stored, paths)), desk.dtype)

    def check(self, desk: Desk, operands: Sequence[Stored]) -> Check:
        dtype, wide = desk.dtype, _converted(desk, operands, DTYPES["float64"])
        has_reference, has_bound = self.described["has_reference"], self.described["has_bound"]

        def from_file(name: str, *arguments: float) -> Outputs:
            paths = [operand.path for operand in wide]
            made = self.ask(
                "in_float64", name=name, arguments=arguments, operands=paths, stem=desk.stem()
            )
            return {key: Stored(path) for key, path in made.items()}

        assert desk.first_contender
        # float64's rounding cannot be seen from float64, so float32's is scaled down to it.
        coarse = DTYPES["float32"] if dtype.name == "float64" else dtype
        runs = [] if has_bound else [_converted(desk, operands, coarse)]
        if not self.has_own_yardstick:
            label, (exact, *rounded) = desk.first_contender([wide, *runs])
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
