"""Checks of a forward pass with its gradients. docs/agreement.md has the derivation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from harness.agreement import bounds, causes
from harness.agreement.checks import BoundCheck
from harness.agreement.elements import Expected
from harness.agreement.outcome import Check, Evidence, Outcome
from harness.agreement.products import Product, subnormal_share, unit_rows
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Outputs, Stored, blocks


@dataclass(frozen=True)
class TupleCheck:
    """A check for each array of a tuple that has one."""

    checks: Mapping[str, Check | None]
    """By what the array is called, in their order."""

    def _checked(self, outputs: Outputs) -> list[tuple[str, Check, Outputs]]:
        pairs = zip(self.checks.items(), outputs.values(), strict=True)
        return [(name, check, {"": output}) for (name, check), output in pairs if check]

    @property
    def method(self) -> str:
        methods = {name: check.method for name, check in self.checks.items() if check}
        if len(distinct := set(methods.values())) == 1:
            return distinct.pop()
        return "; ".join(f"{name}: {method}" for name, method in methods.items())

    def comparable(self, outputs: Outputs) -> Array:
        return np.concatenate([c.comparable(own).ravel() for _, c, own in self._checked(outputs)])

    def judge(self, outputs: Outputs) -> Outcome:
        if list(outputs) != [str(place) for place in range(len(self.checks))]:
            return Outcome(f"it must return a tuple of {', '.join(self.checks)}")
        found = {name: check.judge(own) for name, check, own in self._checked(outputs)}
        name = max(found, key=lambda n: (bool(found[n].failure), bool(found[n].unsupported)))
        worst = replace(found[name])
        worst.failure = worst.failure and f"in {name}, {worst.failure}"
        for figure in ("error", "error_eps", "bound_used"):
            values = [getattr(each, figure) for each in found.values()]
            setattr(worst, figure, None if None in values else max(values))
        worst.bits = min(filter(None, (each.bits for each in found.values())), default=None)
        return worst


def cosine_gradient_check(
    x: Stored, g: Stored, dtype: Dtype, rng: np.random.Generator, terms: int | None = None
) -> Check:
    """`terms` is for a probe whose sums are exact, or have no more terms that are not zero."""
    rows, width = x.mapped().shape
    over_rows = bounds.cosine_bound(terms or 2 * rows, dtype)
    relative = over_rows.relative + 2 * bounds.cosine_bound(terms or width, dtype).relative
    return CosineGradientCheck(Product(g, x), dtype, rng, replace(over_rows, relative=relative))


class CosineGradientCheck(BoundCheck):
    """Of x, for the product's g and x. With unit rows u and h = (g + gᵀ)u, (h − u(u·h)) / ‖x‖."""

    sampled_rows, projects = 256, False

    def expect(self, index: Array) -> Expected:
        g, x = self.product.left.mapped(), self.product.right
        assert x
        flushed = 2 * subnormal_share(x, self.dtype.tiny)
        pull, size = np.zeros((2, len(index), self.width))
        lost = np.zeros((len(index), 1))
        for part in blocks(len(g), max(self.width, len(index))):
            unit = unit_rows(x.rows(part))
            pair = g[index, part].astype(np.float64), g[part, index].T.astype(np.float64)
            weights = sum(map(self.bound.size, pair))
            pull += sum(pair) @ unit
            size += weights @ self.bound.size(unit)
            lost += weights @ flushed[part, None]
        own = unit_rows(rows := x.rows(index))
        norms = np.vecdot(own, rows)[:, None]
        lost += flushed[index, None] * np.linalg.norm(size, axis=1, keepdims=True)
        pull -= own * np.vecdot(own, pull)[:, None]
        size += abs(own) * np.vecdot(abs(own), size)[:, None]
        # A zero row has no gradient, so any finite one will do.
        norms, free = np.where(norms == 0, np.inf, norms), np.where(norms == 0, np.inf, 0)
        tolerance = (self.bound.tolerance(size) + 2 * lost) / norms + self.bound.absolute
        return Expected(index, pull / norms, np.fmax(tolerance, free), size / norms)

    def cause(self, got: Array, wrong: Array, expected: Expected) -> causes.Cause:
        if not np.isfinite(got[np.isinf(expected.tolerance)]).all():
            return "a zero row's gradient is not finite", Evidence.PATTERN
        return None, Evidence.NONE
