"""Choosing the rows worth checking in full, where all of them would cost more than the timing."""

import numpy as np

from harness.agreement.outcome import share
from harness.agreement.products import CACHED, Product
from harness.wire.arrays import Array, Stored, blocks

OUTLIER = 6  # times the median row's residual: about six standard deviations of rounding noise
WEIGHT = 512


def sample_rows(count: int, most: int, rng: np.random.Generator) -> Array:
    """Random rows in order, with the first and the last, where blocked kernels go wrong."""
    if count <= most:
        return np.arange(count)
    return np.unique(np.r_[0, count - 1, rng.choice(count, max(most - 2, 0), replace=False)])


class RandomProjection:
    """Sees every element, by comparing output·v with A·(B·v) for two random integer vectors.

    It only points at rows. The verdict on them is the check's, so it raises no false alarm.
    """

    def __init__(self, product: Product, rng: np.random.Generator) -> None:
        size = product.shape[-1], 2
        self.vectors = rng.integers(WEIGHT, 2 * WEIGHT, size) * rng.choice([-1.0, 1.0], size)
        self.projection = product.project(self.vectors)

    def suspects(self, output: Stored, most: int) -> Array:
        """The rows that stand out furthest. Where most rows are exact, any other stands out."""
        residuals = np.empty(len(self.projection))
        for part in blocks(len(residuals), len(self.vectors), CACHED):
            rows = output.rows(part)
            off = np.abs(rows @ self.vectors - self.projection[part]).max(axis=1)
            residuals[part] = share(off, np.maximum(rows.max(axis=1), -rows.min(axis=1)))
        worst = np.argsort(residuals)[-most:]
        usual = OUTLIER * np.median(residuals)
        return np.sort(worst[(residuals[worst] > usual) | np.isinf(residuals[worst])])
