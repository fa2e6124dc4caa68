"""Choosing which rows of a large product to check, when checking all would cost too much.

Some rows are sampled at random. The others are screened by a random projection: for a vector v,
output·v should equal A·(B·v), which is far cheaper to compute than A·B. Every element of a row
affects its entry in output·v. So a row whose *residual*, the difference between the two, is much
larger than the other rows' probably holds a wrong element.
"""

import numpy as np

from harness.agreement.outcome import error_over_tolerance
from harness.agreement.products import READ_AT_ONCE, Product
from harness.wire.arrays import Array, Stored, blocks

# A row is suspect if its residual is over this many times the median row's. That is about six
# standard deviations of rounding noise.
OUTLIER_FACTOR = 6
VECTOR_COUNT = 2
# The vectors' entries are integers of either sign, from this size to just under twice it.
MIN_WEIGHT = 512


def sample_rows(row_count: int, max_rows: int, rng: np.random.Generator) -> Array:
    """Return up to `max_rows` random row indices in ascending order, or all if there are no more.

    The first and the last row are always included, because blocked kernels go wrong at the edges.
    """
    if row_count <= max_rows:
        return np.arange(row_count)
    random_rows = rng.choice(row_count, max(max_rows - 2, 0), replace=False)
    return np.unique(np.r_[0, row_count - 1, random_rows])


class RandomProjection:
    """Screens every element of a product's output, by projecting it on random integer vectors.

    It only picks rows for a full check, and fails nothing itself, so it raises no false alarm.
    """

    def __init__(self, product: Product, rng: np.random.Generator) -> None:
        shape = (product.shape[-1], VECTOR_COUNT)
        weights = rng.integers(MIN_WEIGHT, 2 * MIN_WEIGHT, shape)
        signs = rng.choice([-1.0, 1.0], shape)
        self.vectors = weights * signs
        self.true_projection = product.project(self.vectors)

    def find_suspect_rows(self, output: Stored, max_rows: int) -> Array:
        """Return the indices of up to `max_rows` rows with outlying residuals, in ascending order.

        If most rows are exact, the median residual is zero, and any inexact row is an outlier.
        """
        height, width = len(self.true_projection), len(self.vectors)
        residuals = np.empty(height)
        for block in blocks(height, width, READ_AT_ONCE):
            rows = output.rows(block)
            differences = np.abs(rows @ self.vectors - self.true_projection[block]).max(axis=1)
            # Rounding noise grows with a row's values, so divide by its largest absolute value.
            row_scales = np.maximum(rows.max(axis=1), -rows.min(axis=1))
            residuals[block] = error_over_tolerance(differences, row_scales)

        worst_rows = np.argsort(residuals)[-max_rows:]
        threshold = OUTLIER_FACTOR * np.median(residuals)
        is_suspect = (residuals[worst_rows] > threshold) | np.isinf(residuals[worst_rows])
        return np.sort(worst_rows[is_suspect])
