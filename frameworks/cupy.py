"""CuPy, on CUDA."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from frameworks._adapter import (
    Adapter,
    Csr,
    Host,
    Settings,
    Unsupported,
    get_gpu_build,
    memory_of,
    whole_device,
)
from frameworks._recipe import TINY, query_blocks

# CuPy's argpartition makes several int64 arrays of its operand's shape, about 48 bytes for each
# score in all. So it is given no more than this many scores at once.
PARTITIONED_SCORES = 2**23


class CuPyAdapter(Adapter):
    name = "cupy"
    display_name = "CuPy"
    requires = ("cupy",)
    install = "cupy-cuda13x"
    limits_gpu_memory = True
    performance_variables = ("CUPY_ACCELERATORS",)
    reserved_variables: Mapping[str, str] = {
        "CUPY_TF32": "--dtypes",
        "CUPY_GPU_MEMORY_LIMIT": "--gpu-memory",
    }

    def environment(self, settings: Settings) -> dict[str, str]:
        variables = {"CUPY_CACHE_DIR": settings.cache}  # even eager CuPy compiles its kernels
        if not settings.as_it_comes:
            variables["CUPY_TF32"] = str(int(settings.precision == "tf32"))
        return variables

    def setup(self, settings: Settings) -> None:
        import cupy

        self.cupy = cupy
        self.pool = cupy.get_default_memory_pool()
        if settings.on_gpu:
            self.device = cupy.cuda.Device(settings.gpu_number)
            self.device.use()
            self.synchronize = cupy.cuda.runtime.deviceSynchronize
            self.pool.set_limit(size=settings.gpu_memory or 0)

    def version(self) -> str:
        return str(self.cupy.__version__)

    def details(self) -> dict[str, str]:
        # CUDA writes its version as 1000 * major + 10 * minor.
        major, minor = divmod(self.cupy.cuda.driver.get_build_version() // 10, 100)
        return {"build": f"CUDA {major}.{minor}", "blas": "cublas"}

    def devices(self) -> list[str]:
        runtime = self.cupy.cuda.runtime
        try:
            return [f"gpu:{i}" for i in range(runtime.getDeviceCount())]
        except runtime.CUDARuntimeError:  # how CUDA says that there is no device or driver
            return []

    def device_name(self, device: str) -> str:
        number = int(device.removeprefix("gpu:"))
        return str(self.cupy.cuda.runtime.getDeviceProperties(number)["name"].decode())

    def why_no_gpu(self) -> str:
        return get_gpu_build(
            "it cannot start the GPU", 'pip install "cupy-cuda13x[ctk]" (12x before driver 580)'
        )

    def to_device(self, array: Host) -> Any:
        if array.dtype.name == "bfloat16":
            raise Unsupported("CuPy's support for bfloat16 is not complete")
        return self.cupy.asarray(self.mended(array))

    def view_to_device(self, view: Host) -> Any:
        host_memory, _ = memory_of(view)
        memory = self.to_device(host_memory)
        return self.cupy.ndarray(view.shape, view.dtype, memory.data, view.strides)

    def sparse_to_device(self, matrix: Csr) -> Any:
        from cupyx.scipy.sparse import csr_matrix

        if matrix.data.itemsize < 4:
            raise Unsupported("CuPy has no half-precision sparse matrices")
        parts = tuple(map(self.to_device, (matrix.data, matrix.indices, matrix.indptr)))
        return csr_matrix(parts, shape=matrix.shape)

    def to_host(self, result: Any) -> Host:
        return np.asarray(result.get())

    @whole_device
    def wait(self, result: Any) -> None:
        self.synchronize()

    def device_of(self, result: Any) -> str:
        return f"gpu:{result.device.id}" if isinstance(result, self.cupy.ndarray) else "cpu"

    def reset_peak_memory(self) -> None:
        self.pool.free_all_blocks()
        self.idle_bytes = int(self.pool.total_bytes())

    def peak_memory(self) -> int | None:
        return (
            int(self.pool.total_bytes()) - self.idle_bytes
        )  # the pool keeps what it has ever taken

    def matmul(self, a: Any, b: Any) -> Any:
        if a.ndim > 2 and a.itemsize < 4:
            raise Unsupported("CuPy computes batched float16 products in float32")
        return a @ b

    def gram(self, a: Any) -> Any:
        return a @ a.T

    def sparse_matmul(self, s: Any, b: Any) -> Any:
        return s @ b

    def cosine(self, x: Any) -> Any:
        unit = self.unit_rows(x)
        return unit @ unit.T

    def cosine_index(self, corpus: Any) -> Any:
        return self.unit_rows(corpus)

    def cosine_topk(self, queries: Any, index: Any, k: int) -> Any:
        cp, unit = self.cupy, self.unit_rows(queries)
        found = []
        for block in query_blocks(len(unit), len(index), on_gpu=True):
            found += self.best_of_each_row(unit[block] @ index.T, k)
        rows, scores = zip(*found, strict=True)
        return cp.concatenate(rows), cp.concatenate(scores)

    def best_of_each_row(self, similarity: Any, k: int) -> list[tuple[Any, Any]]:
        """Return the columns and values of each row's k largest scores, some rows at a time."""
        cp = self.cupy
        step = max(PARTITIONED_SCORES // similarity.shape[1], 1)
        found = []
        for start in range(0, len(similarity), step):
            part = similarity[start : start + step]
            # Negated, since CuPy's selection kernel is only for the smallest values.
            best = cp.argpartition(-part, k - 1, axis=1)[:, :k]
            order = cp.argsort(-cp.take_along_axis(part, best, axis=1), axis=1)
            best = cp.take_along_axis(best, order, axis=1)
            found.append((best, cp.take_along_axis(part, best, axis=1)))
        return found

    def unit_rows(self, x: Any) -> Any:
        """Return each row divided by its norm, at any scale. A zero row stays zero."""
        cp = self.cupy
        wide = x.astype(np.float32) if x.itemsize < 4 else x
        tiny = TINY[wide.itemsize]
        rows = wide / cp.abs(wide).max(axis=1, keepdims=True).clip(tiny, 1 / tiny)
        rows /= cp.maximum(cp.linalg.norm(rows, axis=1, keepdims=True), tiny)
        return rows.astype(x.dtype, copy=False)
