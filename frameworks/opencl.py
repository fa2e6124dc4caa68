"""OpenCL through pyopencl and CLBlast, for AMD and Intel cards."""

from typing import Any

import numpy as np

from frameworks._adapter import Adapter, Host, Settings, Unsupported
from frameworks._recipe import TINY

# For each dtype: its C type, the type that rows are normalised in, and the extension it needs.
TYPES = {
    "float16": ("half", "float", "cl_khr_fp16"),
    "float32": ("float", "float", ""),
    "float64": ("double", "double", "cl_khr_fp64"),
}

UNIT_ROWS = """
kernel void unit_rows(global const REAL *x, global REAL *unit, long width, WIDE tiny) {
    x += get_global_id(0) * width;
    unit += get_global_id(0) * width;
    WIDE largest = tiny, sum = 0;
    for (long j = 0; j < width; j++) largest = fmax(largest, fabs((WIDE)x[j]));
    largest = fmin(largest, 1 / tiny);
    for (long j = 0; j < width; j++) sum += (x[j] / largest) * (x[j] / largest);
    WIDE norm = sum == 0 ? 1 : sqrt(sum);
    for (long j = 0; j < width; j++) unit[j] = x[j] / largest / norm;
}
"""


class OpenCLAdapter(Adapter):
    name = "opencl"
    requires = ("pyopencl", "pyclblast")
    install = "pyopencl pyclblast"
    joins = "if_named"
    masks_gpus = False

    def environment(self, settings: Settings) -> dict[str, str]:
        threads = str(settings.threads)
        return {"POCL_MAX_PTHREAD_COUNT": threads, "POCL_CPU_MAX_CU_COUNT": threads}

    def setup(self, settings: Settings) -> None:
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
        self.kernels: dict[str, Any] = {}
        if settings.device in self.found:
            self.queue = cl.CommandQueue(cl.Context([self.found[settings.device]]))

    def version(self) -> str:
        return str(self.cl.VERSION_TEXT)

    def details(self) -> dict[str, str]:
        drivers = {f"{d.platform.name} {d.driver_version}" for d in self.found.values()}
        return {"build": ", ".join(sorted(drivers)) or "no driver", "blas": "clblast"}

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
        if name in TYPES and TYPES[name][2] not in self.queue.device.extensions:
            raise Unsupported(f"this OpenCL device has no {name}")
        return self.arrays.to_device(self.queue, array)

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
        if not m * k * n:
            raise Unsupported("CLBlast takes no empty matrices")
        # Zeros, since some kernels multiply what was there by 0, which keeps a NaN.
        c = self.arrays.zeros(self.queue, (m, n), a.dtype)
        self.blas.gemm(
            self.queue, m, n, k, a, b, c, a_ld=k, b_ld=b.shape[1], c_ld=n, b_transp=transposed
        )
        return c

    def unit_rows(self, x: Any) -> Any:
        real, wide, extension = TYPES[x.dtype.name]
        if real not in self.kernels:
            pragma = f"#pragma OPENCL EXTENSION {extension} : enable\n" if extension else ""
            program = self.cl.Program(self.queue.context, pragma + UNIT_ROWS)
            self.kernels[real] = program.build([f"-DREAL={real}", f"-DWIDE={wide}"]).unit_rows
        unit = self.arrays.empty_like(x)
        tiny = np.float64(TINY[8]) if wide == "double" else np.float32(TINY[4])
        self.kernels[real](
            self.queue, x.shape[:1], None, x.data, unit.data, np.int64(x.shape[1]), tiny
        )
        return unit
