"""OpenCL through pyopencl and CLBlast, for AMD and Intel cards."""

from typing import Any

import numpy as np

from frameworks._adapter import Adapter, Host, Settings, Unsupported, plain
from frameworks._recipe import TINY

TILE = 16

# Half values are only loaded and stored, which needs no extension, and are computed on as floats.
PREAMBLES = {
    "float16": """
#define REAL half
#define WIDE float
#define LOAD(p, i) vload_half(i, p)
#define STORE(p, i, value) vstore_half(value, i, p)
""",
    **{
        name: f"""
#define REAL {real}
#define WIDE {real}
#define LOAD(p, i) p[i]
#define STORE(p, i, value) p[i] = value
"""
        for name, real in (("float32", "float"), ("float64", "double"))
    },
}

KERNELS = {
    "unit_rows": """
kernel void unit_rows(global const REAL *x, global REAL *unit, long width, WIDE tiny) {
    long start = get_global_id(0) * width, end = start + width;
    WIDE largest = tiny, sum = 0;
    for (long j = start; j < end; j++) largest = fmax(largest, fabs(LOAD(x, j)));
    largest = fmin(largest, 1 / tiny);
    for (long j = start; j < end; j++) sum += (LOAD(x, j) / largest) * (LOAD(x, j) / largest);
    WIDE norm = sum == 0 ? 1 : sqrt(sum);
    for (long j = start; j < end; j++) STORE(unit, j, LOAD(x, j) / largest / norm);
}
""",
    # CLBlast's own half-precision product also sums in half precision, and stalls at 2048.
    "half_gemm": """
kernel void half_gemm(global const half *a, global const half *b, global half *c,
                      long m, long k, long n, long b_down, long b_across) {
    local float left[TILE][TILE], right[TILE][TILE];
    long row = get_global_id(1), column = get_global_id(0);
    int i = get_local_id(1), j = get_local_id(0);
    float sum = 0;
    for (long t = 0; t < k; t += TILE) {
        left[i][j] = row < m && t + j < k ? LOAD(a, row * k + t + j) : 0;
        right[i][j] = column < n && t + i < k ? LOAD(b, (t + i) * b_down + column * b_across) : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int s = 0; s < TILE; s++) sum += left[i][s] * right[s][j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && column < n) STORE(c, row * n + column, sum);
}
""",
}


class OpenCLAdapter(Adapter):
    name = "opencl"
    requires = ("pyopencl", "pyclblast")
    install = "pyopencl pyclblast"
    joins = "if_named"
    masks_gpus = False
    splits_half_sums = False

    def environment(self, settings: Settings) -> dict[str, str]:
        threads = str(settings.threads)
        return {"POCL_MAX_PTHREAD_COUNT": threads, "POCL_CPU_MAX_CU_COUNT": threads}

    def setup(self, settings: Settings) -> None:
        if settings.precision == "tf32":
            raise Unsupported("OpenCL has no tf32")
        import pyclblast
        import pyopencl as cl
        import pyopencl.array

        self.cl, self.arrays, self.blas = cl, pyopencl.array, pyclblast
        try:
            found = [device for platform in cl.get_platforms() for device in platform.get_devices()]
        except cl.LogicError:  # how the loader says that no driver is installed
            found = []
        cpus = [device for device in found if device.type & cl.device_type.CPU]
        gpus = [device for device in found if device.type & cl.device_type.GPU]
        self.found = {"cpu": cpus[0]} if cpus else {}
        self.found |= {f"gpu:{i}": device for i, device in enumerate(gpus)}
        self.kernels: dict[tuple[str, Any], Any] = {}
        if settings.device in self.found:
            self.queue = cl.CommandQueue(cl.Context([self.found[settings.device]]))

    def version(self) -> str:
        return str(self.cl.VERSION_TEXT)

    def details(self) -> dict[str, str]:
        drivers = {f"{d.platform.name} {d.driver_version}" for d in self.found.values()}
        details = {"build": ", ".join(sorted(drivers)) or "no driver", "blas": "clblast"}
        if "cpu" in self.found:
            details["threads"] = str(self.found["cpu"].max_compute_units)
        return details

    def devices(self) -> list[str]:
        return list(self.found)

    def device_name(self, device: str) -> str:
        return str(self.found[device].name)

    def why_no_gpu(self) -> str:
        return "no OpenCL driver offers a GPU: install the one from the card's maker"

    def to_device(self, array: Host) -> Any:
        name = array.dtype.name
        if name == "bfloat16":
            raise Unsupported("CLBlast has no bfloat16")
        if name == "float64" and "cl_khr_fp64" not in self.queue.device.extensions:
            raise Unsupported("this OpenCL device has no float64")
        return self.arrays.to_device(self.queue, plain(array))

    def to_host(self, result: Any) -> Host:
        return np.asarray(result.get())

    def wait(self, result: Any) -> None:
        self.queue.finish()

    def device_of(self, result: Any) -> str:
        return next(name for name, device in self.found.items() if device == result.queue.device)

    def is_out_of_memory(self, error: Exception) -> bool:
        # CLBlast passes on OpenCL's codes for a failed allocation.
        signs = ("ALLOCATION_FAILURE", "INVALID_BUFFER_SIZE", "TempBufferAllocFailure")
        exhausted = isinstance(error, (MemoryError, self.cl.MemoryError))
        return exhausted or any(sign in str(error) for sign in signs)

    def matmul(self, a: Any, b: Any) -> Any:
        if a.ndim > 2:
            raise Unsupported("the OpenCL adapter has no batched product")
        return self.gemm(a, b, transposed=False)

    def gram(self, a: Any) -> Any:
        return self.gemm(a, a, transposed=True)

    def cosine(self, x: Any) -> Any:
        unit = self.unit_rows(x)
        return self.gemm(unit, unit, transposed=True)

    def gemm(self, a: Any, b: Any, transposed: bool) -> Any:
        (m, k), n = a.shape, b.shape[0 if transposed else 1]
        # Zeros, since some kernels multiply what was there by 0, which keeps a NaN.
        c = self.arrays.zeros(self.queue, (m, n), a.dtype)
        if not m * k * n:  # CLBlast takes no empty matrices
            return c
        if a.dtype == np.float16:
            grid = [-(-side // TILE) * TILE for side in (n, m)]
            sizes = map(np.int64, (m, k, n, *((1, k) if transposed else (n, 1))))
            kernel = self.kernel("half_gemm", a.dtype)
            kernel(self.queue, grid, (TILE, TILE), a.data, b.data, c.data, *sizes)
        else:
            self.blas.gemm(
                self.queue, m, n, k, a, b, c, a_ld=k, b_ld=b.shape[1], c_ld=n, b_transp=transposed
            )
        return c

    def unit_rows(self, x: Any) -> Any:
        unit = self.arrays.empty_like(x)
        tiny = np.float64(TINY[8]) if x.dtype == np.float64 else np.float32(TINY[4])
        kernel = self.kernel("unit_rows", x.dtype)
        kernel(self.queue, x.shape[:1], None, x.data, unit.data, np.int64(x.shape[1]), tiny)
        return unit

    def kernel(self, name: str, dtype: np.dtype[Any]) -> Any:
        if (name, dtype) not in self.kernels:
            program = self.cl.Program(self.queue.context, PREAMBLES[dtype.name] + KERNELS[name])
            self.kernels[name, dtype] = getattr(program.build([f"-DTILE={TILE}"]), name)
        return self.kernels[name, dtype]
