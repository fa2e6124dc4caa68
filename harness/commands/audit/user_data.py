"""The audit's questions about --data: is the built-in cosine right on the user's rows?

A *subject* is one framework on one device, and a *finding* is one question with the subject's
answer.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.commands.audit.subject import Subject
from harness.data.matrix import Matrix
from harness.model.dtypes import Dtype
from harness.model.results import Finding
from harness.model.units import format_value
from harness.wire.arrays import BLOCK, Array, blocks
from harness.workloads.edge_cases.cosine import Cosines, true_cosines
from harness.workloads.edge_cases.judging import Observed, matches_truth
from harness.workloads.values import rounded

MAX_ROWS = 1024  # the most rows that are tried
FLOAT64 = np.dtype(np.float64)


def sample_rows_by_norm(matrix: Matrix) -> Array:
    """Return the matrix's rows as float64, smallest norm first, or a sample if there are many.

    Cosines go wrong at extreme norms. So a third of a sample is the shortest rows, a third is the
    longest, and the rest are spread evenly between them.
    """
    row_count, width = matrix.values.shape
    order = np.argsort(_row_norms(matrix), kind="stable")
    # To save memory, the sample holds at most BLOCK elements, but each third needs at least a row.
    sample_size = max(min(MAX_ROWS, BLOCK // width), 3)
    if row_count > sample_size:
        third = sample_size // 3
        middle = np.linspace(third, row_count - third - 1, sample_size - 2 * third).astype(int)
        order = np.concatenate([order[:third], order[middle], order[-third:]])
    return rounded(matrix.values[order], FLOAT64)  # a dense array, even if the matrix is sparse


def _row_norms(matrix: Matrix) -> Array:
    """Return each row's norm, by `hypot`, which has no squares to overflow or underflow."""
    norms = []
    with np.errstate(over="ignore"):
        for block in blocks(*matrix.values.shape):
            magnitudes = np.abs(rounded(matrix.values[block], FLOAT64))
            norms.append(np.hypot.reduce(magnitudes, axis=1))
    return np.concatenate(norms)


def user_data_findings(subject: Subject, dtype: Dtype, rows: Array) -> Iterator[Finding]:
    """Yield a finding for each of three ways to pair up `rows`, which are sorted by norm."""
    x = rows.astype(dtype.storage)
    partners = {
        "itself": x,
        "the next in norm": np.roll(x, -1, axis=0),
        "its opposite in norm": x[::-1],  # the shortest row with the longest, and so on
    }
    for partner, y in partners.items():
        ask = partial(_check_cosines, x, y, dtype)
        question = f"each row with {partner}"
        yield subject.cosine_finding("Your data", question, dtype, _all_right_text(x), ask)


def _all_right_text(x: Array) -> str:
    """Return the answer that the report shows if every row's cosine is right."""
    return f"{len(x):,} right"


def _check_cosines(x: Array, y: Array, dtype: Dtype, cosines: Cosines) -> Observed:
    """Compute the cosines of matching rows, and say how many are wrong and by how much."""
    got = cosines(x, y)
    truth, tolerance = true_cosines(x, y, dtype)
    wrong = ~matches_truth(got, truth, tolerance)
    if not wrong.any():
        return Observed(_all_right_text(x), right=True)
    errors = np.abs(got.astype(FLOAT64) - truth)
    nans = np.isnan(errors).sum()
    detail = f"{nans:,} of them NaN" if nans else f"by up to {format_value(errors.max(), 2)}"
    return Observed(f"{wrong.sum():,} of {len(x):,} off, {detail}", right=False)
