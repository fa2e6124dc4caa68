"""PyTorch, on the CPU, CUDA, ROCm and Apple's MPS."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from frameworks._adapter import (
    Adapter,
    Csr,
    Host,
    Settings,
    Unsupported,
    get_gpu_build,
    gpu_only,
    memory_of,
    whole_device,
)
from frameworks._knowledge import (
    Library,
    Operation,
    Remedy,
    Suspect,
    generic_mkl,
    generic_mkl_suspect,
    known_mkl_slowness,
)
from frameworks._models.base import ServedModel
from frameworks._recipe import TINY, norms_are_safe, query_blocks

ONEDNN_PRODUCTS = """\
import torch

usual_matmul = torch.Tensor.__matmul__

def onednn_matmul(a, b):
    if all(torch.is_tensor(x) and x.layout == torch.strided and x.is_cpu and x.dim() == 2
           and x.dtype == torch.float32 and not x.requires_grad for x in (a, b)):
        return torch.nn.functional.linear(a.to_mkldnn(), b.T.to_mkldnn()).to_dense()
    return usual_matmul(a, b)

torch.Tensor.__matmul__ = onednn_matmul"""
CUDA_GRAPHS = "cuda_graphs"


class TorchAdapter(Adapter):
    name = "torch"
    display_name = "PyTorch"
    requires = ("torch",)
    install = "torch"
    joins = "always"
    position = 2
    modes = ("compiled",)
    graph_modes = (CUDA_GRAPHS,)
    limits_gpu_memory = True
    splits_half_sums = False  # `setup` forbids it
    instruction_variables = (*Adapter.instruction_variables, "ATEN_CPU_CAPABILITY")
    copying_operations = ("aten::copy_", "aten::cat")
    compiler_functions = ("convert_frame.py:compile_inner",)
    thread_setting = "torch.set_num_threads({})"
    how_to_convert = {  # noqa: RUF012
        "rows": "x = x.contiguous()",
        "columns": "x = x.T.contiguous().T",
        "normal": "x = x.masked_fill(x.abs() < torch.finfo(x.dtype).tiny, 0)",
        "dtype": "x = x.to(torch.{})",
    }
    how_to_compile = {  # noqa: RUF012
        "compiled": "f = torch.compile(f, dynamic=False)",
        CUDA_GRAPHS: (
            "torch.backends.cudnn.benchmark = True\n"
            'f = torch.compile(f, dynamic=False, mode="reduce-overhead")'
        ),
    }
    performance_variables = (
        "ATEN_CPU_CAPABILITY",
        "THP_MEM_ALLOC_ENABLE",
        "TORCH_MKLDNN_*",
        "TORCH_CUDNN_*",
        "TORCH_BLAS_PREFER_*",
        "TORCHINDUCTOR_MAX_AUTOTUNE*",
        "TORCHINDUCTOR_FREEZING",
        "TORCHINDUCTOR_CPP_WRAPPER",
        "TORCHINDUCTOR_COMPILE_THREADS",
        "PYTORCH_*ALLOC_CONF",
        "PYTORCH_TUNABLEOP_ENABLED",
    )
    reserved_variables: Mapping[str, str] = {"PYTORCH_ENABLE_MPS_FALLBACK": "--devices"}

    def environment(self, settings: Settings) -> dict[str, str]:
        return {
            "TORCHINDUCTOR_CACHE_DIR": settings.cache,
            "TRITON_CACHE_DIR": settings.cache,
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of compilers would outlive a pause
            "PYTORCH_ENABLE_MPS_FALLBACK": "0",
        }

    def setup(self, settings: Settings) -> None:
        import torch

        self.torch = torch
        # Only if needed: any set_num_threads stops MKL choosing fewer threads for small products.
        if torch.get_num_threads() != settings.threads and not settings.borrowed:
            torch.set_num_threads(settings.threads)
        self.backend = "cuda" if torch.cuda.is_available() else "mps"  # ROCm answers as cuda
        gpu_name = f"{self.backend}:{settings.gpu_number}"
        self.device = torch.device(gpu_name if settings.on_gpu else "cpu")
        self.gpu = getattr(torch, self.backend) if settings.on_gpu else None
        if self.gpu is None:
            self.synchronize = None
        elif self.backend == "cuda" and settings.borrowed:  # another card may be the current one
            self.synchronize = partial(torch.cuda.synchronize, self.device)
        elif self.backend == "cuda":
            # torch.cuda.synchronize calls this, after switching to the device that is current.
            self.synchronize = torch._C._cuda_synchronize
        else:
            self.synchronize = self.gpu.synchronize
        if not settings.as_it_comes:
            torch.backends.cudnn.allow_tf32 = settings.precision == "tf32"  # convolutions, LSTMs
            torch.set_float32_matmul_precision(
                "high" if settings.precision == "tf32" else "highest"
            )
            torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
            torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        if self.gpu and settings.gpu_memory:
            if self.backend == "cuda":
                total = torch.cuda.get_device_properties(0).total_memory
            else:
                total = torch.mps.recommended_max_memory()
            self.gpu.set_per_process_memory_fraction(min(settings.gpu_memory / total, 1.0))

    def version(self) -> str:
        return str(self.torch.__version__)

    def details(self) -> dict[str, str]:
        if self.torch.version.cuda:
            build = f"CUDA {self.torch.version.cuda}"
        elif self.torch.version.hip:
            build = f"ROCm {self.torch.version.hip}"
        else:
            build = "MPS" if self.torch.backends.mps.is_built() else "CPU"
        blas = re.search(r"BLAS_INFO=(\w+)", self.torch.__config__.show())
        return {
            "build": build,
            "blas": blas[1] if blas else "unknown",
            "threads": str(self.torch.get_num_threads()),
        }

    def devices(self) -> list[str]:
        if self.backend == "cuda":
            return ["cpu", *(f"gpu:{i}" for i in range(self.torch.cuda.device_count()))]
        return ["cpu", "gpu:0"] if self.torch.backends.mps.is_available() else ["cpu"]

    def device_name(self, device: str) -> str:
        if device == "cpu":
            return ""
        if self.backend == "mps":
            return "Apple GPU (MPS)"
        return str(self.torch.cuda.get_device_name(int(device.removeprefix("gpu:"))))

    def why_no_gpu(self) -> str:
        build = self.details()["build"]
        if build == "MPS":
            return "this Mac offers it no GPU: that takes an Apple chip and a recent macOS"
        if build == "CPU":
            return get_gpu_build("this is a CPU build", "install one for your GPU from pytorch.org")
        return (
            f"its {build} build cannot start the GPU: update the driver, or install an older build"
        )

    def to_device(self, array: Host) -> Any:
        array = self.mended(array)
        if self.device.type == "mps" and array.dtype == np.float64:
            raise Unsupported("MPS has no float64")
        if array.dtype.kind == "V":  # bfloat16; asking a dtype for its name takes a microsecond
            tensor = self.torch.from_numpy(array.view(np.int16)).view(self.torch.bfloat16)
        else:
            tensor = self.torch.from_numpy(array)
        return tensor.to(self.device)

    def view_to_device(self, view: Host) -> Any:
        memory, steps = memory_of(view)
        return self.to_device(memory).as_strided(view.shape, steps)

    def tracked(self, operand: Any) -> Any:
        return operand.requires_grad_()

    def sparse_to_device(self, matrix: Csr) -> Any:
        if self.device.type == "mps":
            raise Unsupported("MPS has no compressed sparse rows")
        if not self.gpu and matrix.data.itemsize < 4:
            raise Unsupported("PyTorch has no half-precision sparse product on the CPU")
        parts = map(self.to_device, (matrix.indptr, matrix.indices, matrix.data))
        return self.torch.sparse_csr_tensor(*parts, size=matrix.shape, check_invariants=False)

    def to_host(self, result: Any) -> Host:
        if result.dtype == self.torch.bfloat16:
            from ml_dtypes import bfloat16

            return np.asarray(result.detach().cpu().view(self.torch.int16).numpy().view(bfloat16))
        return np.asarray(result.numpy(force=True))

    @gpu_only
    @whole_device
    def wait(self, result: Any) -> None:
        if self.synchronize:
            self.synchronize()

    def device_of(self, result: Any) -> str:
        return "cpu" if result.device.type == "cpu" else f"gpu:{result.device.index or 0}"

    def compile(self, function: Callable[..., Any], mode: str) -> Any:
        if mode not in ("compiled", CUDA_GRAPHS):
            return super().compile(function, mode)
        if function == self.sparse_matmul:
            raise Unsupported("torch.compile takes no sparse tensors")
        if mode == CUDA_GRAPHS:
            return self._with_cuda_graphs(function, fullgraph=True)
        return self._compiled(function, fullgraph=True)

    def compile_in_pieces(self, function: Callable[..., Any], mode: str) -> Any:
        if mode == CUDA_GRAPHS:
            return self._with_cuda_graphs(function, fullgraph=False)
        return self._compiled(function, fullgraph=False)

    def _with_cuda_graphs(self, function: Callable[..., Any], fullgraph: bool) -> Any:
        """Compile with CUDA graphs. The first call tunes, the second records, and the rest replay.

        What PyTorch cannot record, it runs as `compiled` does, and at most logs that. Such a
        function is refused here, unless it is in pieces of which some are recorded.
        """
        if self.device.type != "cuda":
            raise Unsupported("CUDA graphs need a CUDA device")
        if not self.settings.borrowed:
            # It stays on, since a backward pass reads it outside the compiled function.
            self.torch.backends.cudnn.benchmark = True
        compiled = self._compiled(function, fullgraph, torch_mode="reduce-overhead")
        from torch._inductor.cudagraph_trees import get_manager

        counters = self.torch._dynamo.utils.counters["inductor"]
        skips_before = counters["cudagraph_skips"]
        calls = 0

        def count_graphs() -> int | None:
            """Return how many graphs begin a call, or None if none was even warmed up."""
            manager = get_manager(self.settings.gpu_number, create_if_none_exists=False)
            return len(list(manager.get_roots())) if manager else None

        graphs_before = count_graphs() or 0

        def call(*operands: Any, **keywords: Any) -> Any:
            nonlocal calls
            calls += 1
            if calls > 2:
                return compiled(*operands, **keywords)
            if calls == 2:  # tuning tried out workspaces that no later call needs
                self.torch.cuda.reset_peak_memory_stats(self.device)
            result = compiled(*operands, **keywords)
            graphs = count_graphs()
            has_skipped = counters["cudagraph_skips"] > skips_before
            has_recorded_none = calls == 2 and graphs == graphs_before
            if graphs is None or (has_skipped and (fullgraph or has_recorded_none)):
                raise Unsupported("PyTorch records no CUDA graph of it: workers.log may say why")
            return result

        return call

    def _compiled(
        self, function: Callable[..., Any], fullgraph: bool, torch_mode: str | None = None
    ) -> Any:
        # Each shape and dtype is a recompilation, and the default allows a function eight.
        self.torch._dynamo.config.recompile_limit = 10_000
        self.torch._dynamo.config.accumulated_recompile_limit = 10_000
        compiled = self.torch.compile(function, fullgraph=fullgraph, dynamic=False, mode=torch_mode)
        if self.device.type != "cuda" or self.torch.cuda.is_bf16_supported(False):
            return compiled
        # This is an older card, which could only emulate bfloat16.
        if self.torch.cuda.get_device_capability()[0] < 7:
            raise Unsupported("torch.compile needs compute capability 7.0")

        def without_bfloat16(*operands: Any, **keywords: Any) -> Any:
            if any(getattr(operand, "dtype", None) == self.torch.bfloat16 for operand in operands):
                raise Unsupported("torch.compile needs compute capability 8.0 for bfloat16")
            return compiled(*operands, **keywords)

        return without_bfloat16

    def is_out_of_memory(self, error: Exception) -> bool:
        signs = ("DefaultCPUAllocator", "out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
        return super().is_out_of_memory(error) or any(sign in str(error) for sign in signs)

    def reset_peak_memory(self) -> None:
        if self.backend == "cuda":
            self.torch.cuda.init()  # resetting a named device's peak does not start CUDA by itself
            self.torch.cuda.reset_peak_memory_stats(self.device)
            self.idle_bytes = int(self.torch.cuda.memory_allocated(self.device))

    def peak_memory(self) -> int | None:
        if self.backend != "cuda":
            return None
        return int(self.torch.cuda.max_memory_allocated(self.device)) - self.idle_bytes

    def known_slowness(self) -> str | None:
        return known_mkl_slowness(self.details()["blas"])

    def slowness_suspects(self, libraries: Sequence[Library]) -> Iterable[Suspect]:
        yield from super().slowness_suspects(libraries)
        if generic_mkl(libraries):
            yield generic_mkl_suspect(Remedy("`@` on oneDNN tensors", code=ONEDNN_PRODUCTS))

    def profile_operations(self, make_calls: Callable[[], None]) -> Sequence[Operation]:
        import torch

        with torch.autograd.profiler.profile() as profile:
            make_calls()
        events = profile.key_averages()
        return [Operation(e.key, e.count, e.self_cpu_time_total / 1e6) for e in events]

    def load_model(self, model: Any, dtype: str | None, mode: str) -> ServedModel:
        from frameworks._models.in_torch import TorchModel

        return TorchModel(self, model, dtype, mode)

    def builtin_cosine(self, x: Any, y: Any) -> Any:
        return self.torch.nn.functional.cosine_similarity(x, y)

    def matmul(self, a: Any, b: Any) -> Any:
        return a @ b

    def gram(self, a: Any) -> Any:
        return a @ a.T

    def sparse_matmul(self, s: Any, b: Any) -> Any:
        return s @ b

    def cosine(self, x: Any) -> Any:
        unit = self.unit_rows(x)
        return unit @ unit.T

    def matmul_backward(self, a: Any, b: Any, g: Any) -> Any:
        return self.with_gradients(self.matmul, g, a, b)

    def cosine_backward(self, x: Any, g: Any) -> Any:
        return self.with_gradients(self.cosine, g, x)

    def with_gradients(self, forward: Callable[..., Any], g: Any, *operands: Any) -> Any:
        """Return `forward(*operands)`, then each operand's gradient, given the result's, `g`."""
        if self.torch.compiler.is_compiling():  # autograd.grad would break the graph
            result, backward = self.torch.func.vjp(forward, *operands)
            return result, *backward(g)
        leaves = [operand.detach().requires_grad_() for operand in operands]
        result = forward(*leaves)
        return result.detach(), *self.torch.autograd.grad(result, leaves, g)

    def cosine_index(self, corpus: Any) -> Any:
        return self.unit_rows(corpus)

    def cosine_topk(self, queries: Any, index: Any, k: int) -> Any:
        unit = self.unit_rows(queries)
        blocks = query_blocks(len(unit), len(index), self.settings.on_gpu)
        if len(blocks) == 1:
            scores, rows = (unit @ index.T).topk(k)
            return rows, scores
        # Allocated ahead: small results kept block by block would fragment the heap, and stop the
        # memory of each block's scores from being reused.
        scores = unit.new_empty((len(unit), k))
        rows = scores.new_empty(scores.shape, dtype=self.torch.int64)
        for block in blocks:
            scores[block], rows[block] = (unit[block] @ index.T).topk(k)
        return rows, scores

    def unit_rows(self, x: Any) -> Any:
        """Return each row divided by its norm, at any scale. A zero row stays zero."""
        norm = self.torch.linalg.vector_norm
        wide = x.float() if x.element_size() < 4 else x
        if x.is_cpu and not self.torch.compiler.is_compiling():
            norms = norm(wide, dim=1, keepdim=True)
            if norms_are_safe(norms.numpy(force=True)):
                return (wide / norms).to(x.dtype)
        tiny = TINY[wide.element_size()]
        largest = wide.detach().abs().amax(dim=1, keepdim=True)
        rows = wide / largest.clamp(tiny, 1 / tiny).masked_fill(largest == 0, np.inf)
        norms = norm(rows, dim=1, keepdim=True)
        return (rows / (norms + (norms == 0))).to(x.dtype)  # a zero row is divided by 1
