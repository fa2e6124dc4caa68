"""OpenCL through pyopencl and CLBlast, for AMD and Intel cards."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from frameworks._adapter import Adapter, Host, Settings, Unsupported, plain
from frameworks._recipe import TINY

TILE = 16  # the side of the square of output that one work group of half_gemm computes

# A preamble defines a dtype for the kernels: REAL is the type stored, and WIDE that computed in.
# Half values are only loaded and stored, which needs no extension, and are computed on as floats.
HALF_PREAMBLE = """
#define REAL half
#define WIDE float
#define LOAD(p, i) vload_half(i, p)
#define STORE(p, i, value) vstore_half(value, i, p)
"""
FULL_PREAMBLE = """
#define REAL {c_type}
#define WIDE {c_type}
#define LOAD(p, i) p[i]
#define STORE(p, i, value) p[i] = value
"""
PREAMBLES = {
    "float16": HALF_PREAMBLE,
    "float32": FULL_PREAMBLE.format(c_type="float"),
    "float64": FULL_PREAMBLE.format(c_type="double"),
}

KERNELS = {
    # Each row is first divided by its largest magnitude, so that its squares cannot overflow or
    # underflow. That divisor is clamped to [tiny, 1 / tiny], where both it and its reciprocal are
    # normal numbers. `tiny` is the smallest normal number of WIDE.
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
    # CLBlast's half-precision product also sums in half precision, where a sum of ones stops
    # growing at 2048. This one sums in float. b[i][j] is at index i * b_down + j * b_across.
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
    """Runs the dense workloads on an OpenCL device. `Adapter` describes the hooks."""

    name = "opencl"
    display_name = "OpenCL"
    requires = ("pyopencl", "pyclblast")
    install = "pyopencl pyclblast"
    joins = "if_named"  # it takes part only in runs that ask for it
    masks_gpus = False  # its GPUs are not those of CUDA_VISIBLE_DEVICES
    splits_half_sums = False  # half_gemm keeps the whole sum in a float
    reserved_variables: Mapping[str, str] = {
        "POCL_MAX_PTHREAD_COUNT": "--threads",
        "POCL_CPU_MAX_CU_COUNT": "--threads",
    }

    def environment(self, settings: Settings) -> dict[str, str]:
        """Return the variables that limit the threads of PoCL, an OpenCL driver for CPUs."""
        threads = str(settings.threads)
        return {"POCL_MAX_PTHREAD_COUNT": threads, "POCL_CPU_MAX_CU_COUNT": threads}

    def setup(self, settings: Settings) -> None:
        if settings.precision == "tf32":
            raise Unsupported("OpenCL has no tf32")
        import pyclblast
        import pyopencl as cl
        import pyopencl.array

        self.cl, self.arrays, self.blas = cl, pyopencl.array, pyclblast
        devices = []
        try:
            for platform in cl.get_platforms():
                devices += platform.get_devices()
        except cl.LogicError:  # how the loader says that no driver is installed
            devices = []
        cpus = [device for device in devices if device.type & cl.device_type.CPU]
        gpus = [device for device in devices if device.type & cl.device_type.GPU]
        self.cl_devices = {"cpu": cpus[0]} if cpus else {}
        self.cl_devices |= {f"gpu:{i}": device for i, device in enumerate(gpus)}
        self.kernels: dict[tuple[str, Any], Any] = {}
        if settings.device in self.cl_devices:
            self.queue = cl.CommandQueue(cl.Context([self.cl_devices[settings.device]]))

    def version(self) -> str:
        return str(self.cl.VERSION_TEXT)

    def details(self) -> dict[str, str]:
        drivers = {f"{d.platform.name} {d.driver_version}" for d in self.cl_devices.values()}
        details = {"build": ", ".join(sorted(drivers)) or "no driver", "blas": "clblast"}
        if "cpu" in self.cl_devices:
            details["threads"] = str(self.cl_devices["cpu"].max_compute_units)
        return details

    def devices(self) -> list[str]:
        return list(self.cl_devices)

    def device_name(self, device: str) -> str:
        return str(self.cl_devices[device].name)

    def why_no_gpu(self) -> str:
        return "no OpenCL driver offers a GPU: install the one from the card's maker"

    def to_device(self, array: Host) -> Any:
        name = array.dtype.name
        if name == "bfloat16":
            raise Unsupported("CLBlast has no bfloat16")
        if name == "float64" and "cl_khr_fp64" not in self.queue.device.extensions:
            raise Unsupported("this OpenCL device has no float64")
        c_ordered = plain(array)
        return self.arrays.to_device(self.queue, c_ordered)

    def to_host(self, result: Any) -> Host:
        return np.asarray(result.get())

    def wait(self, result: Any) -> None:
        self.queue.finish()

    def device_of(self, result: Any) -> str:
        return next(
            name for name, device in self.cl_devices.items() if device == result.queue.device
        )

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
        """Return the m×n product a·b, or a·bᵀ if `transposed`."""
        m, k = a.shape
        n = b.shape[0] if transposed else b.shape[1]
        # Zeros, since some kernels multiply what was there by 0, which keeps a NaN.
        c = self.arrays.zeros(self.queue, (m, n), a.dtype)
        if 0 in (m, k, n):  # CLBlast takes no empty matrices
            return c
        if a.dtype == np.float16:
            grid = [math.ceil(side / TILE) * TILE for side in (n, m)]
            b_down, b_across = (1, k) if transposed else (n, 1)  # strides, in elements
            sizes = map(np.int64, (m, k, n, b_down, b_across))
            kernel = self.kernel("half_gemm", a.dtype)
            kernel(self.queue, grid, (TILE, TILE), a.data, b.data, c.data, *sizes)
        else:
            self.blas.gemm(
                self.queue, m, n, k, a, b, c, a_ld=k, b_ld=b.shape[1], c_ld=n, b_transp=transposed
            )
        return c

    def unit_rows(self, x: Any) -> Any:
        """Return each row divided by its norm, at any scale. A zero row stays zero."""
        unit = self.arrays.empty_like(x)
        # TINY is keyed by size in bytes. float16 is computed on as float32.
        tiny = np.float64(TINY[8]) if x.dtype == np.float64 else np.float32(TINY[4])
        kernel = self.kernel("unit_rows", x.dtype)
        kernel(self.queue, x.shape[:1], None, x.data, unit.data, np.int64(x.shape[1]), tiny)
        return unit

    def kernel(self, name: str, dtype: np.dtype[Any]) -> Any:
        """Return one of KERNELS for this dtype, compiling it on first use."""
        if (name, dtype) not in self.kernels:
            program = self.cl.Program(self.queue.context, PREAMBLES[dtype.name] + KERNELS[name])
            self.kernels[name, dtype] = getattr(program.build([f"-DTILE={TILE}"]), name)
        return self.kernels[name, dtype]
