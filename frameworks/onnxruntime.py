"""ONNX Runtime, on the CPU and CUDA.

Each workload is a small graph, written in ONNX's text format, in which T stands for the operands'
type and W for the type in which norms are computed. On the CPU an array is NumPy's own. On a GPU it
is an OrtValue, and results are bound to the device, so that no call copies anything.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from frameworks._adapter import Adapter, Host, Settings, Unsupported
from frameworks._models.base import ServedModel
from frameworks._recipe import TINY, query_blocks

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}  # its builds report to Microsoft unless told not to
ERRORS_ONLY = 3  # a level of its log
HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
# For each NumPy type, its name in a graph and the number by which `Cast` knows it.
TYPES = {"float64": ("double", 11), "float32": ("float", 1), "float16": ("float16", 10)}

# This makes `unit`, the rows of `x` divided by their norms at any scale, as `_recipe.py` explains.
UNIT_ROWS = """
    wide = Cast <to = {W_number}> (x)
    magnitudes = Abs (wide)
    largest = ReduceMax <axes = [1]> (magnitudes)
    tiny = Constant <value = {W} {{{tiny}}}> ()
    huge = Constant <value = {W} {{{huge}}}> ()
    at_least_tiny = Max (largest, tiny)
    scale = Min (at_least_tiny, huge)
    rows = Div (wide, scale)
    norms = ReduceL2 <axes = [1]> (rows)
    divisors = Max (norms, tiny)
    wide_unit = Div (rows, divisors)
    unit = Cast <to = {T_number}> (wide_unit)
"""
MATMUL = "matmul ({T}[] a, {T}[] b) => ({T}[] c) {{ c = MatMul (a, b) }}"
GRAM = "gram ({T}[] a) => ({T}[] c) {{ c = Gemm <transB = 1> (a, a) }}"
NORMALISE = "normalise ({T}[] x) => ({T}[] unit) {{" + UNIT_ROWS + "}}"
COSINE = "cosine ({T}[] x) => ({T}[] c) {{" + UNIT_ROWS + "c = Gemm <transB = 1> (unit, unit) }}"
SEARCH = (
    "search ({T}[] x, {T}[] index, int64[1] k) => (int64[] best, {T}[] scores) {{"
    + UNIT_ROWS
    + "similarity = Gemm <transB = 1> (unit, index) scores, best = TopK (similarity, k) }}"
)


class OnnxRuntimeAdapter(Adapter):
    """ONNX Runtime's version of the workloads. `Adapter` describes each attribute and hook."""

    name = "onnxruntime"
    display_name = "ONNX Runtime"
    requires = ("onnxruntime", "onnx")
    install = "onnxruntime onnx onnxscript"
    joins = "if_named"  # but a run of models asks for it, wherever it is installed
    limits_gpu_memory = True
    thread_setting = "options.intra_op_num_threads = {}  # in its SessionOptions"

    def environment(self, settings: Settings) -> dict[str, str]:
        return dict(NO_TELEMETRY)

    def setup(self, settings: Settings) -> None:
        os.environ.update(NO_TELEMETRY)  # also in the user's own process, which gets no variables
        import onnx
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # Windows's own tracing ignores the variable
        self.onnx = onnx
        self.runtime = onnxruntime
        self.sessions: dict[tuple[str, str], Any] = {}
        """The workloads' sessions, by their graph and dtype."""
        self.has_cuda = CUDA in onnxruntime.get_available_providers()
        if self.has_cuda and os.environ.get("CUDA_VISIBLE_DEVICES") != "-1":
            onnxruntime.preload_dlls()  # it finds CUDA's libraries among the installed packages
        if settings.precision == "tf32" and not settings.on_gpu:
            raise Unsupported("ONNX Runtime has no tf32 on the CPU")

    def version(self) -> str:
        return str(self.runtime.__version__)

    def details(self) -> dict[str, str]:
        return {
            "build": "CUDA" if self.has_cuda else "CPU",
            "blas": "its own (MLAS)",
            "threads": str(self.settings.threads),
        }

    def devices(self) -> list[str]:
        devices = ["cpu"]
        while self.has_cuda and self._can_start_gpu(len(devices) - 1):
            devices.append(f"gpu:{len(devices) - 1}")
        return devices

    def _can_start_gpu(self, number: int) -> bool:
        """Return whether a session starts on this GPU. A build lists CUDA even with no card."""
        graph = self._graph(MATMUL, "float32")
        providers = [(CUDA, {"device_id": number})]
        try:
            session = self.runtime.InferenceSession(graph, providers=providers, enable_fallback=0)
        except Exception:
            return False
        return CUDA in session.get_providers()

    def why_no_gpu(self) -> str:
        if self.has_cuda:
            return "its CUDA provider cannot start: pip install 'onnxruntime-gpu[cuda,cudnn]'"
        return "this is a CPU build: install onnxruntime-gpu in place of onnxruntime"

    def providers(self) -> list[Any]:
        """Return the `providers` argument of a session on this adapter's device."""
        settings = self.settings
        if not settings.on_gpu:
            return [CPU]
        options = {"device_id": settings.gpu_number}
        if not settings.as_it_comes:
            options["use_tf32"] = int(settings.precision == "tf32")
        if settings.gpu_memory:
            options["gpu_mem_limit"] = settings.gpu_memory
        return [(CUDA, options)]

    def new_session(
        self, model: str | bytes, allows_cpu: bool, profile_to: str = "", data_folder: str = ""
    ) -> Any:
        """Return a session for a file's path or a serialised graph, on this adapter's device.

        On a GPU, `allows_cpu` lets it leave single operations to the CPU. `profile_to` starts the
        path of a profile, and `data_folder` holds a serialised graph's external weights.
        """
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = self.settings.threads
        options.log_severity_level = ERRORS_ONLY
        if self.settings.on_gpu and not allows_cpu:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        if profile_to:
            options.enable_profiling = True
            options.profile_file_prefix = profile_to
        if data_folder:
            key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(key, data_folder)
        try:
            session = self.runtime.InferenceSession(
                model, options, self.providers(), enable_fallback=0
            )
        except self.runtime.capi.onnxruntime_pybind11_state.NotImplemented as error:
            raise Unsupported(str(error).rpartition(" : ")[2]) from None
        # If CUDA cannot start, it only warns, and makes a session on the CPU.
        if self.settings.on_gpu and CUDA not in session.get_providers():
            raise RuntimeError("its CUDA provider did not start, so it would have run on the CPU")
        return session

    def bound_run(self, session: Any, feeds: dict[str, Any]) -> Callable[[], Any]:
        """Return a function that runs a session, and returns a list of arrays on the device."""
        if not self.settings.on_gpu:
            return partial(session.run, None, feeds)
        number = self.settings.gpu_number
        output_names = [value.name for value in session.get_outputs()]

        def run_on_gpu() -> Any:
            binding = session.io_binding()  # a binding would write over its earlier results
            for name, array in feeds.items():
                if isinstance(array, np.ndarray):
                    binding.bind_cpu_input(name, array)
                else:
                    binding.bind_ortvalue_input(name, array)
            for name in output_names:
                binding.bind_output(name, "cuda", number)
            session.run_with_iobinding(binding)  # this returns when the GPU has finished
            return binding.get_outputs()

        return run_on_gpu

    def to_device(self, array: Host) -> Any:
        if array.dtype.kind == "V":  # NumPy files bfloat16 under "void"
            raise Unsupported("ONNX Runtime takes no bfloat16 arrays from NumPy")
        array = self.mended(array)
        if not self.settings.on_gpu:
            return array
        return self.runtime.OrtValue.ortvalue_from_numpy(array, "cuda", self.settings.gpu_number)

    def to_host(self, result: Any) -> Host:
        return np.asarray(result.numpy() if hasattr(result, "numpy") else result)

    def device_of(self, result: Any) -> str:
        is_on_gpu = not isinstance(result, np.ndarray) and result.device_name() != "cpu"
        return self.settings.device if is_on_gpu else "cpu"

    def is_out_of_memory(self, error: Exception) -> bool:
        signs = ("Failed to allocate memory", "out of memory", "is smaller than requested bytes")
        return super().is_out_of_memory(error) or any(sign in str(error) for sign in signs)

    def load_model(self, model: Any, dtype: str | None, mode: str) -> ServedModel:
        from frameworks._models.in_onnx import OnnxModel

        return OnnxModel(self, model, dtype, mode)

    def _graph(self, text: str, dtype: str) -> bytes:
        """Return one of this file's graphs, serialised, for operands of a dtype."""
        if dtype not in TYPES:
            raise Unsupported(f"its graphs do not take {dtype}")
        wide = "float64" if dtype == "float64" else "float32"
        tiny = TINY[np.dtype(wide).itemsize]
        (name, number), (wide_name, wide_number) = TYPES[dtype], TYPES[wide]
        source = text.format(
            T=name, T_number=number, W=wide_name, W_number=wide_number, tiny=tiny, huge=1 / tiny
        )
        return bytes(self.onnx.parser.parse_model(HEADER + source).SerializeToString())

    def run(self, graph: str, **feeds: Any) -> Any:
        """Run one of this file's graphs, and return the list of its outputs."""
        first = next(iter(feeds.values()))
        key = (graph, first.data_type() if self.settings.on_gpu else first.dtype)
        if key not in self.sessions:
            dtype = self.to_host(first).dtype.name
            self.sessions[key] = self.new_session(self._graph(graph, dtype), allows_cpu=False)
        return self.bound_run(self.sessions[key], feeds)()

    def matmul(self, a: Any, b: Any) -> Any:
        return self.run(MATMUL, a=a, b=b)[0]

    def gram(self, a: Any) -> Any:
        return self.run(GRAM, a=a)[0]

    def cosine(self, x: Any) -> Any:
        return self.run(COSINE, x=x)[0]

    def cosine_index(self, corpus: Any) -> Any:
        return self.run(NORMALISE, x=corpus)[0]

    def cosine_topk(self, queries: Any, index: Any, k: int) -> Any:
        count = np.array([k], np.int64)
        if self.settings.on_gpu:  # an OrtValue cannot be sliced into blocks
            return tuple(self.run(SEARCH, x=queries, index=index, k=count))
        blocks = query_blocks(len(queries), len(index), on_gpu=False)
        found = [self.run(SEARCH, x=queries[block], index=index, k=count) for block in blocks]
        rows, scores = zip(*found, strict=True)
        return np.concatenate(rows), np.concatenate(scores)
