"""NumPy, with SciPy for sparse matrices."""

from typing import Any

import numpy as np

from frameworks._adapter import Adapter, Csr, Host, Unsupported
from frameworks._knowledge import known_mkl_slowness
from frameworks._recipe import SAFE, TINY, norms_are_safe, query_blocks

# The columns in each group of `largest`. For each element, a maximum costs a tenth of what
# argpartition does.
GROUP = 16


class NumpyAdapter(Adapter):
    name = "numpy"
    display_name = "NumPy"
    requires = ("numpy",)
    install = "numpy"
    joins = "always"
    position = 1
    copying_operations = (
        *("ndarray.astype", "ndarray.copy", "ndarray.flatten", "ndarray.ravel", "ndarray.reshape"),
        *("ndarray.tolist", "numpy.array", "numpy.asarray", "numpy.asanyarray"),
        *("numpy.ascontiguousarray", "numpy.asfortranarray"),
    )
    performance_variables = ("NPY_*_CPU_FEATURES", "NUMPY_MADVISE_HUGEPAGE")

    def version(self) -> str:
        return np.__version__

    def details(self) -> dict[str, str]:
        details = {"build": "CPU", "threads": str(self.settings.threads)}
        if build := getattr(np.__config__, "CONFIG", {}).get("Build Dependencies"):
            details["blas"] = "{name} {version}".format(**build["blas"])
        return details

    def known_slowness(self) -> str | None:
        return known_mkl_slowness(self.details().get("blas", ""))

    def sparse_to_device(self, matrix: Csr) -> Any:
        if matrix.data.itemsize < 4:
            raise Unsupported("SciPy has no half-precision sparse matrices")
        try:
            from scipy.sparse import csr_array
        except ModuleNotFoundError:
            raise Unsupported("sparse matrices need SciPy: pip install scipy") from None
        return csr_array((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)

    def matmul(self, a: Host, b: Host) -> Any:
        return a @ b

    def gram(self, a: Host) -> Any:
        return a @ a.T

    def sparse_matmul(self, s: Any, b: Host) -> Any:
        return s @ b

    def cosine(self, x: Host) -> Any:
        # With fewer rows than features, scaling the product is less work than scaling the rows.
        if x.itemsize >= 4 and len(x) < x.shape[1]:
            norms = self.norms(x)
            if norms_are_safe(norms):
                products = x @ x.T
                products *= 1 / norms
                products *= 1 / norms.T
                return products
        unit = self.unit_rows(x)
        return unit @ unit.T

    def matmul_backward(self, a: Host, b: Host, g: Host) -> Any:
        return a @ b, g @ b.swapaxes(-1, -2), a.swapaxes(-1, -2) @ g

    def cosine_backward(self, x: Host, g: Host) -> Any:
        unit = self.unit_rows(x)
        cosines = unit @ unit.T
        gradient = (g + g.T) @ unit  # with respect to the unit rows
        if x.itemsize < 4:  # as in the forward pass, only the products are in a half type
            x, gradient = x.astype(np.float32), gradient.astype(np.float32)
            unit = self.unit_rows(x)
        # Back through the normalisation: remove the part along each row, and divide by its norm.
        gradient -= unit * np.vecdot(unit, gradient)[:, None]
        norms = np.vecdot(unit, x)[:, None]  # with no square to overflow
        gradient /= np.where(norms == 0, np.inf, norms)
        return cosines, gradient.astype(g.dtype, copy=False)

    def cosine_index(self, corpus: Host) -> Any:
        return self.unit_rows(corpus)

    def cosine_topk(self, queries: Host, index: Host, k: int) -> Any:
        unit = self.unit_rows(queries)
        rows, scores = [], []
        for block in query_blocks(len(unit), len(index), on_gpu=False):
            similarity = unit[block] @ index.T
            best = self.largest(similarity, k)
            values = np.take_along_axis(similarity, best, axis=1)
            order = np.argsort(-values, axis=1)
            rows.append(np.take_along_axis(best, order, axis=1))
            scores.append(np.take_along_axis(values, order, axis=1))
        return np.concatenate(rows), np.concatenate(scores)

    def largest(self, scores: Host, k: int) -> Host:
        """Return the columns of each row's k largest scores, in no order."""
        count, width = scores.shape
        groups = width // GROUP
        if groups < 4 * k or scores.size < 2**16:
            return np.argpartition(scores, -k, axis=1)[:, -k:]
        # Group j is columns j, j + groups, j + 2 * groups and so on. The k largest scores lie in
        # the k groups with the largest maxima, or among the columns left over.
        maxima = scores[:, : GROUP * groups].reshape(count, GROUP, groups).max(axis=1)
        members = self.largest(maxima, k)[:, :, None] + groups * np.arange(GROUP)
        left_over = np.tile(np.arange(GROUP * groups, width), (count, 1))
        columns = np.hstack([members.reshape(count, -1), left_over])
        best = self.largest(np.take_along_axis(scores, columns, axis=1), k)
        return np.take_along_axis(columns, best, axis=1)

    def norms(self, x: Host) -> Any:
        """Return the rows' norms as a column, with no guard against overflow or underflow."""
        with np.errstate(all="ignore"):  # callers look for norms that are not safe
            return np.sqrt(x[:, None, :] @ x[:, :, None])[:, 0]

    def unit_rows(self, x: Host) -> Host:
        """Return each row divided by its norm, at any scale. A zero row stays zero."""
        wide = x.astype(np.float32) if x.itemsize < 4 else x
        tiny = TINY[wide.itemsize]
        low, high = SAFE[wide.itemsize]
        norms = self.norms(wide)
        with np.errstate(all="ignore"):  # rows that overflow here are done again below
            unit: Host = wide * (1 / norms)
        if not (norms.min() > low and norms.max() < high):
            risky = ~((norms > low) & (norms < high))[:, 0]
            rows = wide[risky]
            rows /= np.abs(rows).max(axis=1, keepdims=True).clip(tiny, 1 / tiny)
            unit[risky] = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), tiny)
        return unit.astype(x.dtype, copy=False)
