"""JAX, on the CPU, CUDA and ROCm."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np

from frameworks._adapter import Adapter, Csr, Host, Settings, Unsupported, get_gpu_build
from frameworks._recipe import TINY, norms_are_safe, query_blocks


class JaxAdapter(Adapter):
    name = "jax"
    display_name = "JAX"
    requires = ("jax", "jaxlib")
    install = "jax"
    modes = ("compiled",)
    limits_gpu_memory = True
    compiles_state = False
    compiler_functions = (
        "partial_eval.py:trace_to_jaxpr",
        "mlir.py:lower_jaxpr_to_module",
        "compiler.py:compile_or_get_cached",
    )
    thread_setting = "export PJRT_NPROC={}"
    how_to_compile = {"compiled": "f = jax.jit(f)"}  # noqa: RUF012
    performance_variables = (
        "XLA_FLAGS",
        "XLA_PYTHON_CLIENT_*",
        "JAX_DISABLE_JIT",
        "JAX_CPU_ENABLE_ASYNC_DISPATCH",
        "JAX_ENABLE_COMPILATION_CACHE",
    )
    reserved_variables: Mapping[str, str] = {
        "JAX_DEFAULT_MATMUL_PRECISION": "--dtypes",
        "JAX_ENABLE_X64": "--dtypes",
        "JAX_PLATFORMS": "--devices",
        "JAX_PLATFORM_NAME": "--devices",
        "JAX_DEFAULT_DEVICE": "--devices",
        "XLA_CLIENT_MEM_FRACTION": "--gpu-memory",
        "XLA_PYTHON_CLIENT_MEM_FRACTION": "--gpu-memory",
        "PJRT_NPROC": "--threads",
    }

    def environment(self, settings: Settings) -> dict[str, str]:
        # The share of the card to use. JAX's default of 0.75 holds even without preallocation.
        share = 0.95
        if settings.gpu_memory and settings.gpu_total_memory:
            share = min(settings.gpu_memory / settings.gpu_total_memory, share)
        variables = {
            "PJRT_NPROC": str(settings.threads),
            # Its pool otherwise grows in regions that double, and that it cannot join.
            "XLA_PYTHON_CLIENT_PREALLOCATE": str(settings.alone).lower(),
            "JAX_ENABLE_COMPILATION_CACHE": "false",
            "XLA_CLIENT_MEM_FRACTION": str(share),
            "XLA_PYTHON_CLIENT_MEM_FRACTION": "",  # its older name: JAX refuses the two together
        }
        if os.environ.get("CUDA_VISIBLE_DEVICES") == "-1":
            variables["JAX_PLATFORMS"] = "cpu"  # or the CUDA plugin tries to start, and fails
        return variables

    def setup(self, settings: Settings) -> None:
        import jax

        if settings.gpu_memory and not settings.gpu_total_memory:
            raise Unsupported("JAX's memory can be limited only on an NVIDIA GPU")
        self.jax, self.jnp = jax, jax.numpy
        self.platform = "gpu" if settings.on_gpu else "cpu"
        self.float64_scope = ExitStack()
        if settings.borrowed:
            return
        if not settings.as_it_comes:
            self.allow_float64(True)
            precision = "high" if settings.precision == "tf32" else "highest"
            jax.config.update("jax_default_matmul_precision", precision)
            if "JAX_BCOO_CUSPARSE_LOWERING" not in os.environ:
                jax.config.update("jax_bcoo_cusparse_lowering", True)  # or cuSPARSE is never used
        # Asking for a device starts JAX's threads, after which the process cannot be forked.
        jax.config.update("jax_default_device", self.device if settings.on_gpu else "cpu")

    def allow_float64(self, needed: bool) -> None:
        """Switch x64 on, or restore the user's setting.

        Without x64, float64 operands become float32. With it, `eye` and `random` give float64.
        """
        self.float64_scope.close()
        if needed:
            self.float64_scope.enter_context(self.jax.enable_x64(True))

    @cached_property
    def device(self) -> Any:
        return self.jax.devices(self.platform)[self.settings.gpu_number]

    def version(self) -> str:
        return str(self.jax.__version__)

    def details(self) -> dict[str, str]:
        client = self.jax.devices()[0].client
        return {
            "build": " ".join(client.platform_version.split()),
            "blas": "its own (XLA)",
            "threads": str(self.settings.threads),
        }

    def gpus(self) -> list[Any]:
        return [device for device in self.jax.devices() if device.platform == "gpu"]

    def devices(self) -> list[str]:
        return ["cpu", *(f"gpu:{i}" for i in range(len(self.gpus())))]

    def device_name(self, device: str) -> str:
        if device == "cpu":
            return ""
        return str(self.gpus()[int(device.removeprefix("gpu:"))].device_kind)

    def why_no_gpu(self) -> str:
        return get_gpu_build(
            "its GPU plugin is missing or did not start", 'pip install "jax[cuda13]" (Linux only)'
        )

    def to_device(self, array: Host) -> Any:
        return self.jax.device_put(self.mended(array), self.device)

    def sparse_to_device(self, matrix: Csr) -> Any:
        from jax.experimental.sparse import BCSR

        if matrix.data.itemsize < 4:
            raise Unsupported("JAX's sparse product would sum in half precision")
        parts = tuple(map(self.to_device, (matrix.data, matrix.indices, matrix.indptr)))
        return BCSR(parts, shape=matrix.shape, indices_sorted=True, unique_indices=True)

    def wait(self, result: Any) -> None:
        result.block_until_ready()

    def device_of(self, result: Any) -> str:
        (device,) = result.devices()
        return "cpu" if device.platform == "cpu" else f"gpu:{self.gpus().index(device)}"

    def compile(self, function: Callable[..., Any], mode: str) -> Any:
        return self.jax.jit(function) if mode == "compiled" else super().compile(function, mode)

    def is_out_of_memory(self, error: Exception) -> bool:
        return super().is_out_of_memory(error) or "RESOURCE_EXHAUSTED" in str(error)

    def reset_peak_memory(self) -> None:
        self.idle_stats = self.device.memory_stats()

    def peak_memory(self) -> int | None:
        # JAX cannot reset its peak, so one below an earlier cell's is not known.
        now = self.device.memory_stats()
        if not now or now["peak_bytes_in_use"] <= self.idle_stats["peak_bytes_in_use"]:
            return None
        return int(now["peak_bytes_in_use"] - self.idle_stats["bytes_in_use"])

    def matmul(self, a: Any, b: Any) -> Any:
        return a @ b

    def gram(self, a: Any) -> Any:
        return self.jnp.inner(a, a)  # a.T would be a copy

    def sparse_matmul(self, s: Any, b: Any) -> Any:
        return s @ b

    def cosine(self, x: Any) -> Any:
        unit = self.unit_rows(x)
        return self.jnp.inner(unit, unit)

    def matmul_backward(self, a: Any, b: Any, g: Any) -> Any:
        return self.with_gradients(self.matmul, g, a, b)

    def cosine_backward(self, x: Any, g: Any) -> Any:
        return self.with_gradients(self.cosine, g, x)

    def with_gradients(self, forward: Callable[..., Any], g: Any, *operands: Any) -> Any:
        """Return `forward(*operands)`, then each operand's gradient, given the result's, `g`."""
        result, backward = self.jax.vjp(forward, *operands)
        return result, *backward(g)

    def cosine_index(self, corpus: Any) -> Any:
        return self.unit_rows(corpus)

    def cosine_topk(self, queries: Any, index: Any, k: int) -> Any:
        jnp, unit = self.jnp, self.unit_rows(queries)
        blocks = query_blocks(len(unit), len(index), self.settings.on_gpu)
        best = [self.jax.lax.top_k(jnp.inner(unit[block], index), k) for block in blocks]
        scores, rows = zip(*best, strict=True)
        return jnp.concatenate(rows), jnp.concatenate(scores)

    def unit_rows(self, x: Any) -> Any:
        """Return each row divided by its norm, at any scale. A zero row stays zero."""
        jnp = self.jnp
        wide = x.astype(np.float32) if x.itemsize < 4 else x
        if not self.settings.on_gpu and not isinstance(x, self.jax.core.Tracer):
            norms = jnp.linalg.norm(wide, axis=1, keepdims=True)
            if norms_are_safe(np.asarray(norms)):
                return (wide / norms).astype(x.dtype)
        tiny = TINY[wide.itemsize]
        largest = jnp.abs(self.jax.lax.stop_gradient(wide)).max(axis=1, keepdims=True)
        rows = wide / jnp.where(largest == 0, np.inf, largest.clip(tiny, 1 / tiny))
        # XLA would merge the two divisions into one by a product that overflows.
        rows = self.jax.lax.optimization_barrier(rows)
        squares = jnp.square(rows).sum(axis=1, keepdims=True)
        # A zero row is divided by 1.
        return (rows / jnp.sqrt(squares + (squares == 0))).astype(x.dtype)
