"""Whether the built-in cosine is right on the user's own rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.commands.audit.subject import Subject
from harness.data.matrix import Matrix
from harness.model.dtypes import Dtype
from harness.model.results import Finding
from harness.model.units import written
from harness.wire.arrays import BLOCK, Array, blocks
from harness.workloads.edge_cases.cosine import Cosines, true_cosines
from harness.workloads.edge_cases.judging import Observed, right_places
from harness.workloads.values import rounded

MOST_ROWS = 1024
WIDE = np.dtype(np.float64)


def rows_by_norm(matrix: Matrix) -> Array:
    """Rows in order of norm. Faults come at the extremes, so a sample keeps the most there."""
    count, width = matrix.values.shape
    with np.errstate(over="ignore"):
        norms = [
            np.hypot.reduce(np.abs(rounded(matrix.values[p], WIDE)), 1)
            for p in blocks(count, width)
        ]
    order = np.argsort(np.concatenate(norms), kind="stable")
    most = max(min(MOST_ROWS, BLOCK // width), 3)
    if count > most:
        third = most // 3
        spread = np.linspace(third, count - third - 1, most - 2 * third).astype(int)
        order = np.concatenate([order[:third], order[spread], order[-third:]])
    return rounded(matrix.values[order], WIDE)


def own_data(subject: Subject, dtype: Dtype, rows: Array) -> Iterator[Finding]:
    x = rows.astype(dtype.storage)
    partners = {
        "itself": x,
        "the next in norm": np.roll(x, -1, axis=0),
        "its opposite in norm": x[::-1],
    }
    for partner, y in partners.items():
        ask = partial(_ask, x, y, dtype)
        question = f"each row with {partner}"
        yield subject.cosine_finding("Your data", question, dtype, _all_right(x), ask)


def _all_right(x: Array) -> str:
    return f"{len(x):,} right"


def _ask(x: Array, y: Array, dtype: Dtype, cosines: Cosines) -> Observed:
    got, (truth, tolerance) = cosines(x, y), true_cosines(x, y, dtype)
    if not (wrong := ~right_places(got, truth, tolerance)).any():
        return Observed(_all_right(x), right=True)
    gaps = np.abs(got.astype(WIDE) - truth)
    nans = np.isnan(gaps).sum()
    how = f"{nans:,} of them NaN" if nans else f"by up to {written(gaps.max(), 2)}"
    return Observed(f"{wrong.sum():,} of {len(x):,} off, {how}", right=False)
