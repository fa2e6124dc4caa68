"""TensorFlow, on the CPU and CUDA."""

import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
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
    whole_device,
)
from frameworks._knowledge import Operation, summed
from frameworks._models.base import ServedModel
from frameworks._recipe import TINY, norms_are_safe, query_blocks


class TensorFlowAdapter(Adapter):
    """TensorFlow's version of the workloads. `Adapter` describes each attribute and hook."""

    name = "tensorflow"
    display_name = "TensorFlow"
    requires = ("tensorflow",)
    install = "tensorflow"
    joins = "always"  # it takes part in a run that names no frameworks
    position = 3  # its order among the frameworks of such a run
    modes = ("compiled", "xla")
    limits_gpu_memory = True
    copying_operations = ("Cast", "ConcatV2", "Pack", "StridedSlice", "Transpose")
    compiler_functions = ("tracing_compilation.py:_create_concrete_function",)
    thread_setting = (
        "tf.config.threading.set_intra_op_parallelism_threads({})  # before any call\n"
        "tf.config.threading.set_inter_op_parallelism_threads({})"
    )
    how_to_convert = {"dtype": "x = tf.cast(x, tf.{})"}  # noqa: RUF012
    how_to_compile = {  # noqa: RUF012
        "compiled": "f = tf.function(f)",
        "xla": "f = tf.function(f, jit_compile=True)",
    }
    performance_variables = (
        "TF_ENABLE_ONEDNN_OPTS",
        "TF_XLA_FLAGS",
        "XLA_FLAGS",
        "TF_GPU_ALLOCATOR",
        "TF_GPU_THREAD_MODE",
        "TF_CUDNN_*",
        "TF_DETERMINISTIC_OPS",
    )
    reserved_variables: Mapping[str, str] = {
        "TF_SET_ONEDNN_FPMATH_MODE": "--dtypes",
        "TF_NUM_INTRAOP_THREADS": "--threads",
        "TF_NUM_INTEROP_THREADS": "--threads",
    }

    def setup(self, settings: Settings) -> None:
        import tensorflow as tf

        self.tf = tf
        self.on_gpu = settings.on_gpu
        self.gpu_name = f"GPU:{settings.gpu_number}"
        if settings.borrowed:  # this is the user's own process, so its settings are left alone
            return
        tf.config.threading.set_intra_op_parallelism_threads(settings.threads)
        # This pool runs the operations of a compiled function. Its default is a thread per core.
        tf.config.threading.set_inter_op_parallelism_threads(settings.threads)
        tf.config.set_soft_device_placement(False)  # or a missing GPU kernel runs on the CPU
        if not settings.as_it_comes:  # that setting asks for TensorFlow's default precision
            tf.config.experimental.enable_tensor_float_32_execution(settings.precision == "tf32")
        gpus = tf.config.list_physical_devices("GPU")
        if not settings.on_gpu:
            tf.config.set_visible_devices([], "GPU")
            return
        if settings.gpu_memory:
            limit = tf.config.LogicalDeviceConfiguration(memory_limit=settings.gpu_memory / 2**20)
            tf.config.set_logical_device_configuration(gpus[0], [limit])
        else:
            # A growing pool takes regions that double in size and that it cannot join. So a worker
            # that has the card to itself takes all of it at once.
            tf.config.experimental.set_memory_growth(gpus[0], not settings.alone)
        # This is `with tf.device(...)` for the rest of the process, which uses no other device.
        self.scope = tf.device("/GPU:0")
        self.scope.__enter__()

    def version(self) -> str:
        return str(self.tf.__version__)

    def details(self) -> dict[str, str]:
        build = self.tf.sysconfig.get_build_info()
        if build["is_cuda_build"]:
            kind = "CUDA"
        elif build["is_rocm_build"]:
            kind = "ROCm"
        else:
            kind = "CPU"
        return {
            "build": f"{kind} {build.get('cuda_version', '')}".strip(),  # not every wheel says
            "blas": "its own (Eigen, oneDNN)",
            "threads": str(self.tf.config.threading.get_intra_op_parallelism_threads()),
        }

    def devices(self) -> list[str]:
        gpus = self.tf.config.list_physical_devices("GPU")
        return ["cpu", *(f"gpu:{i}" for i in range(len(gpus)))]

    def device_name(self, device: str) -> str:
        if device == "cpu":
            return ""
        gpu = self.tf.config.list_physical_devices("GPU")[int(device.removeprefix("gpu:"))]
        return str(self.tf.config.experimental.get_device_details(gpu).get("device_name", ""))

    def why_no_gpu(self) -> str:
        if sys.platform == "win32":
            return "TensorFlow has no GPU support on native Windows: run it under WSL2"
        cause = "CUDA libraries are missing" if self.tf.test.is_built_with_cuda() else "a CPU build"
        return get_gpu_build(cause, 'pip install "tensorflow[and-cuda]" in a new environment')

    def to_device(self, array: Host) -> Any:
        tensor = self.tf.constant(array)
        if not self.on_gpu:
            return tensor
        # A constant may stay on the host, and would then be copied inside every timed call.
        with self.tf.device(self.gpu_name):
            return self.tf.identity(tensor)

    def sparse_to_device(self, matrix: Csr) -> Any:
        if matrix.data.dtype.name == "bfloat16":
            raise Unsupported("TensorFlow's sparse product would sum in bfloat16")
        indices = np.stack([matrix.row_of_each_value(), matrix.indices], axis=1).astype(np.int64)
        return self.tf.SparseTensor(
            self.to_device(indices), self.to_device(matrix.data), matrix.shape
        )

    def to_host(self, result: Any) -> Host:
        # NumPy cannot take a bfloat16 scalar straight from a tensor.
        return np.asarray(result.numpy() if hasattr(result, "numpy") else result)

    @gpu_only
    @whole_device
    def wait(self, result: Any) -> None:
        """Wait for all the GPU's work, not just `result`. On the CPU a call returns when done.

        The decorators only mark those two facts, for the code that times calls.
        """
        if not self.on_gpu:
            return
        # SyncDevice waits for the device of its scope. sync_devices() would wait for every device.
        if self.settings.borrowed:  # there is no `self.scope`
            with self.tf.device(self.gpu_name):
                self.tf.raw_ops.SyncDevice()
        else:
            self.tf.raw_ops.SyncDevice()

    def device_of(self, result: Any) -> str:
        # The device's name ends as in "/device:GPU:0".
        kind, number = result.backing_device.split(":")[-2:]
        if result.dtype == self.tf.int32 and self.on_gpu:
            return self.settings.device  # int32 tensors are kept on the host, wherever computed
        return "cpu" if kind == "CPU" else f"gpu:{number}"

    def compile(self, function: Callable[..., Any], mode: str) -> Any:
        if mode not in self.modes:
            return super().compile(function, mode)
        if mode == "xla" and function == self.sparse_matmul:
            raise Unsupported("XLA has no sparse product")

        def dense_only(*operands: Any, **keywords: Any) -> Any:
            if any(isinstance(operand, self.tf.SparseTensor) for operand in operands):
                raise Unsupported("XLA has no sparse tensors")
            return function(*operands, **keywords)

        xla = mode == "xla"
        return self.tf.function(dense_only if xla else function, jit_compile=xla, autograph=False)

    def is_out_of_memory(self, error: Exception) -> bool:
        exhausted = isinstance(error, (MemoryError, self.tf.errors.ResourceExhaustedError))
        return exhausted or "Dst tensor is not initialized" in str(error)  # a failed upload

    def reset_peak_memory(self) -> None:
        self.tf.config.experimental.reset_memory_stats(self.gpu_name)
        self.idle_bytes = int(self.tf.config.experimental.get_memory_info(self.gpu_name)["current"])

    def peak_memory(self) -> int | None:
        peak_bytes = self.tf.config.experimental.get_memory_info(self.gpu_name)["peak"]
        return int(peak_bytes) - self.idle_bytes

    def profile_operations(self, make_calls: Callable[[], None]) -> Sequence[Operation]:
        import tensorflow as tf
        from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

        with tempfile.TemporaryDirectory() as folder:
            with tf.profiler.experimental.Profile(folder):
                make_calls()
            trace = XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())
        events = []
        for plane in trace.planes:
            for event in (event for line in plane.lines for event in line.events):
                kind, _, name = plane.event_metadata[event.metadata_id].name.partition(": ")
                if kind == "EagerLocalExecute":
                    events.append((name, event.duration_ps / 1e12))
        return summed(events)

    def load_model(self, model: Any, dtype: str | None, mode: str) -> ServedModel:
        from frameworks._models.in_keras import KerasModel

        return KerasModel(self, model, dtype, mode)

    def builtin_cosine(self, x: Any, y: Any) -> Any:
        return -self.tf.keras.losses.cosine_similarity(x, y)  # it is a loss, so it comes negated

    def matmul(self, a: Any, b: Any) -> Any:
        return self.tf.matmul(a, b)

    def gram(self, a: Any) -> Any:
        return self.tf.matmul(a, a, transpose_b=True)

    def sparse_matmul(self, s: Any, b: Any) -> Any:
        return self.tf.sparse.sparse_dense_matmul(s, b)

    def cosine(self, x: Any) -> Any:
        unit = self.unit_rows(x)
        return self.tf.matmul(unit, unit, transpose_b=True)

    def matmul_backward(self, a: Any, b: Any, g: Any) -> Any:
        return self.with_gradients(self.matmul, g, a, b)

    def cosine_backward(self, x: Any, g: Any) -> Any:
        return self.with_gradients(self.cosine, g, x)

    def with_gradients(self, forward: Callable[..., Any], g: Any, *operands: Any) -> Any:
        """Return `forward(*operands)`, followed by a loss's gradient for each operand.

        `g` is that loss's gradient with respect to the result of `forward`.
        """
        with self.tf.GradientTape() as tape:
            tape.watch(operands)
            result = forward(*operands)
        return result, *tape.gradient(result, operands, g)

    def cosine_index(self, corpus: Any) -> Any:
        return self.unit_rows(corpus)

    def cosine_topk(self, queries: Any, index: Any, k: int) -> Any:
        tf, unit = self.tf, self.unit_rows(queries)
        blocks = query_blocks(unit.shape[0], index.shape[0], self.on_gpu)
        best = [tf.math.top_k(tf.matmul(unit[b], index, transpose_b=True), k) for b in blocks]
        return tf.concat([b.indices for b in best], 0), tf.concat([b.values for b in best], 0)

    def unit_rows(self, x: Any) -> Any:
        """Return each row divided by its norm, at any scale. A zero row stays zero.

        Squares may overflow or underflow, so a row is first divided by its largest magnitude.
        """
        tf = self.tf
        wide = tf.cast(x, tf.float32) if x.dtype.size < 4 else x
        # Where the norms are cheap to look at, skip that first division if they are in range.
        if not self.on_gpu and tf.executing_eagerly():
            norms = tf.sqrt(tf.reduce_sum(tf.square(wide), axis=1, keepdims=True))
            if norms_are_safe(np.asarray(norms)):
                return tf.cast(wide / norms, x.dtype)
        tiny = tf.constant(TINY[wide.dtype.size], wide.dtype)  # the smallest normal number
        largest = tf.stop_gradient(tf.reduce_max(tf.abs(wide), axis=1, keepdims=True))
        # A zero row is divided by infinity, which `tiny * np.inf` gives in the right dtype, so that
        # its gradient is 0. Other divisors are clipped, so that no reciprocal is flushed to zero.
        rows = wide / tf.where(
            largest == 0, tiny * np.inf, tf.clip_by_value(largest, tiny, 1 / tiny)
        )
        squares = tf.reduce_sum(tf.square(rows), axis=1, keepdims=True)
        # A zero row is divided by 1.
        return tf.cast(rows / tf.sqrt(squares + tf.cast(squares == 0, wide.dtype)), x.dtype)
