"""PaddlePaddle, on the CPU and CUDA."""

from collections.abc import Callable, Iterable, Mapping, Sequence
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
    Suspect,
    generic_mkl,
    generic_mkl_suspect,
    known_mkl_slowness,
    set_variable,
    summed,
)
from frameworks._models.base import ServedModel
from frameworks._recipe import TINY, norms_are_safe, query_blocks

# How to get the GPU build without bootstrap.py. pip's usual index stops at 2.6.2.
BY_HAND = "install paddlepaddle-gpu 3.3 from the index in Paddle's installation guide"


class PaddleAdapter(Adapter):
    name = "paddle"
    display_name = "Paddle"
    requires = ("paddle",)
    install = "paddlepaddle"
    joins = "always"
    position = 4
    modes = ("compiled",)
    limits_gpu_memory = True
    copying_operations = ("assign", "cast", "concat", "contiguous")
    how_to_convert = {"rows": "x = x.contiguous()", "dtype": "x = x.astype('{}')"}  # noqa: RUF012
    how_to_compile = {"compiled": "f = paddle.jit.to_static(f)"}  # noqa: RUF012
    performance_variables = (
        "FLAGS_use_onednn",
        "FLAGS_use_mkldnn",
        "FLAGS_use_cinn",
        "FLAGS_use_autotune",
        "FLAGS_use_system_allocator",
        "FLAGS_allocator_strategy",
        "FLAGS_cudnn_*",
    )
    reserved_variables: Mapping[str, str] = {
        "FLAGS_cublas_allow_tf32": "--dtypes",
        "FLAGS_cudnn_allow_tf32": "--dtypes",
        "FLAGS_gemm_use_half_precision_compute_type": "--dtypes",
        "FLAGS_enable_api_kernel_fallback": "--devices",
        "FLAGS_selected_gpus": "--devices",
        "FLAGS_gpu_memory_limit_mb": "--gpu-memory",
        "FLAGS_paddle_num_threads": "--threads",
    }

    def environment(self, settings: Settings) -> dict[str, str]:
        flags = {}
        if not settings.as_it_comes:
            for library in ("cublas", "cudnn"):
                flags[f"FLAGS_{library}_allow_tf32"] = str(int(settings.precision == "tf32"))
            flags["FLAGS_gemm_use_half_precision_compute_type"] = "0"
        if settings.on_gpu and settings.precision == "strict":
            # Its LSTM ignores FLAGS_cudnn_allow_tf32, but cuDNN itself obeys this.
            flags["NVIDIA_TF32_OVERRIDE"] = "0"
        if settings.gpu_memory:
            flags["FLAGS_gpu_memory_limit_mb"] = str(max(settings.gpu_memory // 2**20, 1))
        return flags

    def setup(self, settings: Settings) -> None:
        import paddle

        if settings.on_gpu and paddle.__version__.startswith("2."):
            raise Unsupported(get_gpu_build("Paddle 2 cannot be kept from TF32", BY_HAND))
        self.paddle = paddle
        self.on_gpu = settings.on_gpu
        self.gpu_number = settings.gpu_number
        if not settings.borrowed:
            paddle.set_device(settings.device)
            paddle.base.core.set_num_threads(settings.threads)
            paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})
        self.place = paddle.CUDAPlace(settings.gpu_number) if settings.on_gpu else paddle.CPUPlace()

    def version(self) -> str:
        return str(self.paddle.__version__)

    def details(self) -> dict[str, str]:
        paddle = self.paddle
        cuda = f"CUDA {paddle.version.cuda()}, cuDNN {paddle.version.cudnn()}"
        return {
            "build": cuda if paddle.is_compiled_with_cuda() else "CPU",
            "blas": "mkl" if paddle.version.with_mkl == "ON" else "openblas",
            "threads": str(self.settings.threads),
        }

    def devices(self) -> list[str]:
        return ["cpu", *(f"gpu:{i}" for i in range(self.paddle.device.cuda.device_count()))]

    def device_name(self, device: str) -> str:
        return "" if device == "cpu" else str(self.paddle.device.cuda.get_device_name(device))

    def why_no_gpu(self) -> str:
        if self.paddle.is_compiled_with_cuda():
            return "its CUDA build cannot start the GPU: update the driver"
        return get_gpu_build("this is a CPU build", BY_HAND)

    def to_device(self, array: Host) -> Any:
        array = self.mended(array)
        bfloat16 = array.dtype.kind == "V"  # NumPy files it under "void"
        if not self.on_gpu and (bfloat16 or array.dtype == np.float16):
            raise Unsupported("Paddle has no half-precision matmul on the CPU")
        if bfloat16 and self.paddle.device.cuda.get_device_capability()[0] < 8:
            raise Unsupported("Paddle's bfloat16 matmul needs compute capability 8.0")
        # Paddle reads uint16 as bfloat16, and writes it back the same way.
        return self.paddle.to_tensor(array.view(np.uint16) if bfloat16 else array, place=self.place)

    def view_to_device(self, view: Host) -> Any:
        memory, steps = memory_of(view)
        return self.paddle.as_strided(self.to_device(memory), list(view.shape), steps)

    def tracked(self, operand: Any) -> Any:
        operand.stop_gradient = False
        return operand

    def sparse_to_device(self, matrix: Csr) -> Any:
        if not self.on_gpu or matrix.data.itemsize < 4:
            raise Unsupported("Paddle's sparse product needs a GPU, and float32 or float64")
        parts = map(self.to_device, (matrix.indptr, matrix.indices, matrix.data))
        return self.paddle.sparse.sparse_csr_tensor(*parts, list(matrix.shape), place=self.place)

    def to_host(self, result: Any) -> Host:
        array = np.asarray(result.numpy())
        if result.dtype == self.paddle.bfloat16:
            from ml_dtypes import bfloat16

            array = array.view(bfloat16)
        return array

    @gpu_only
    @whole_device
    def wait(self, result: Any) -> None:
        if self.on_gpu:  # paddle.device.synchronize calls this, after finding the device
            self.paddle.base.core._device_synchronize(self.gpu_number)

    def device_of(self, result: Any) -> str:
        return f"gpu:{result.place.gpu_device_id()}" if result.place.is_gpu_place() else "cpu"

    def compile(self, function: Callable[..., Any], mode: str) -> Any:
        if mode != "compiled":
            return super().compile(function, mode)
        return self._static(function, full_graph=True)

    def compile_in_pieces(self, function: Callable[..., Any], mode: str) -> Any:
        return self._static(function, full_graph=False)

    def _static(self, function: Callable[..., Any], full_graph: bool) -> Any:
        # to_static takes a bound method for a Layer's, and does not take *arguments.
        def call(operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return function(*operands, **keywords)

        static = self.paddle.jit.to_static(call, full_graph=full_graph)
        return lambda *operands, **keywords: static(operands, keywords)

    def is_out_of_memory(self, error: Exception) -> bool:
        return super().is_out_of_memory(error) or "ResourceExhaustedError" in str(error)

    def reset_peak_memory(self) -> None:
        self.paddle.device.cuda.reset_max_memory_allocated(self.gpu_number)
        self.idle_bytes = int(self.paddle.device.cuda.memory_allocated(self.gpu_number))

    def peak_memory(self) -> int | None:
        return int(self.paddle.device.cuda.max_memory_allocated(self.gpu_number)) - self.idle_bytes

    def known_slowness(self) -> str | None:
        return known_mkl_slowness(self.details()["blas"])

    def slowness_suspects(self, libraries: Sequence[Library]) -> Iterable[Suspect]:
        yield from super().slowness_suspects(libraries)
        if generic_mkl(libraries):
            yield generic_mkl_suspect(set_variable("FLAGS_use_onednn", "1"))

    def profile_operations(self, make_calls: Callable[[], None]) -> Sequence[Operation]:
        from paddle import profiler

        targets = [profiler.ProfilerTarget.CPU]
        with profiler.Profiler(targets=targets, on_trace_ready=lambda profile: None) as profile:
            make_calls()
        events, nodes = [], list(profile.profiler_result.get_data().values())
        while nodes:
            node = nodes.pop()
            if node.type == profiler.TracerEventType.Operator:
                name = node.name.removesuffix(" dygraph")
                events.append((name, (node.end_ns - node.start_ns) / 1e9))
            else:
                nodes += node.children_node
        return summed(events)

    def load_model(self, model: Any, dtype: str | None, mode: str) -> ServedModel:
        from frameworks._models.in_paddle import PaddleModel

        return PaddleModel(self, model, dtype, mode)

    def builtin_cosine(self, x: Any, y: Any) -> Any:
        return self.paddle.nn.functional.cosine_similarity(x, y)

    def matmul(self, a: Any, b: Any) -> Any:
        return self.paddle.matmul(a, b)

    def gram(self, a: Any) -> Any:
        return self.paddle.matmul(a, a, transpose_y=True)

    def sparse_matmul(self, s: Any, b: Any) -> Any:
        return self.paddle.sparse.matmul(s, b)

    def cosine(self, x: Any) -> Any:
        unit = self.unit_rows(x)
        return self.paddle.matmul(unit, unit, transpose_y=True)

    def matmul_backward(self, a: Any, b: Any, g: Any) -> Any:
        return self.with_gradients(self.matmul, g, a, b)

    def cosine_backward(self, x: Any, g: Any) -> Any:
        return self.with_gradients(self.cosine, g, x)

    def with_gradients(self, forward: Callable[..., Any], g: Any, *operands: Any) -> Any:
        """Return `forward(*operands)`, then each operand's gradient, given the result's, `g`."""
        leaves = [self.tracked(operand.detach()) for operand in operands]
        result = forward(*leaves)
        return (result.detach(), *self.paddle.grad(result, leaves, g))

    def cosine_index(self, corpus: Any) -> Any:
        return self.unit_rows(corpus)

    def cosine_topk(self, queries: Any, index: Any, k: int) -> Any:
        paddle, unit = self.paddle, self.unit_rows(queries)
        rows, scores = [], []
        for block in query_blocks(unit.shape[0], index.shape[0], self.on_gpu):
            similarity = paddle.matmul(unit[block.start : block.stop], index, transpose_y=True)
            values, best = paddle.topk(similarity, k)
            rows.append(best)
            scores.append(values)
        return paddle.concat(rows), paddle.concat(scores)

    def unit_rows(self, x: Any) -> Any:
        """Return each row divided by its norm, at any scale. A zero row stays zero."""
        paddle = self.paddle
        # No `if` within an `if`: to_static rewrites a return there wrongly.
        if self.on_gpu or not paddle.in_dynamic_mode():
            return self.rescaled_unit_rows(x)
        norms = paddle.sqrt(paddle.matmul(x.unsqueeze(1), x.unsqueeze(2))).squeeze(2)
        return x / norms if norms_are_safe(norms.numpy()) else self.rescaled_unit_rows(x)

    def rescaled_unit_rows(self, x: Any) -> Any:
        """Return the unit rows, having first divided each row by its largest magnitude."""
        paddle = self.paddle
        wide = x.astype("float32") if x.element_size() < 4 else x
        # Tensors, since a Python number would be narrowed to float32.
        tiny = paddle.full([1], TINY[wide.element_size()], wide.dtype)
        largest = paddle.max(paddle.abs(wide.detach()), axis=1, keepdim=True)
        scale = paddle.minimum(paddle.maximum(largest, tiny), paddle.reciprocal(tiny))
        rows = wide / (scale / paddle.sign(largest))  # a zero row is divided by infinity
        squares = paddle.sum(rows * rows, axis=1, keepdim=True)
        return (rows / paddle.sqrt(squares + (squares == 0).astype(wide.dtype))).astype(x.dtype)
