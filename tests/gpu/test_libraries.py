"""The adapters' GPU paths, as far as the real libraries go without a card."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from frameworks import Settings, cupy
from frameworks.paddle import PaddleAdapter
from tests.test_installation import environment

ROOT = Path(__file__).parents[2]
START = """
import os, numpy as np
from unittest.mock import Mock, patch
from frameworks import Csr, Settings
from harness.worker.adapters import find_adapter
adapter = find_adapter({name!r})()
adapter.setup(Settings())
adapter.settings = Settings(device="gpu:0")
ones = np.ones((8, 8), "f4")
sparse = Csr(np.ones(8, "f4"), np.arange(8, dtype="i4"), np.arange(9, dtype="i4"), (8, 8))
RECIPES = [
    lambda x: adapter.matmul(x, x),
    adapter.gram,
    adapter.cosine,
    lambda x: adapter.cosine_topk(x, adapter.cosine_index(x), 2)[1],
]
"""


def in_own_process(name, script, python=sys.executable):
    """Frameworks break each other's libraries."""
    text = f"{START.format(name=name)}{textwrap.dedent(script)}\nos._exit(0)"
    done = subprocess.run([python, "-c", text], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_tensorflow_has_a_gpu_kernel_for_every_operation_and_waits_with_one(require):
    require("tensorflow")
    script = """
        from tensorflow.python.framework import kernels, op_callbacks
        tf, adapter.on_gpu = adapter.tf, True
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
        )
        def allows(kernel, op):
            allowed = ((c.name, c.allowed_values.list.type) for c in kernel.constraint)
            return all(op.get_attr(name).as_datatype_enum in types for name, types in allowed)
        for dtype in ("float64", "float32", "float16", "bfloat16"):
            for recipe in RECIPES:
                traced = tf.function(recipe).get_concrete_function(tf.TensorSpec((8, 8), dtype))
                for op in traced.graph.get_operations():
                    found = kernels.get_registered_kernels_for_op(op.type).kernel
                    on_gpu = [k for k in found if k.device_type in ("GPU", "DEFAULT")]
                    assert any(allows(kernel, op) for kernel in on_gpu), (op.type, dtype)

        # The classifiers, traced as Keras traces them where it sees a GPU.
        import importlib
        from keras.src.backend.tensorflow import rnn
        from harness.wire.errors import Failure
        from harness.workloads.classifiers import steps
        rnn._is_gpu_available = steps.is_on_gpu = lambda *_: True
        def operations(name, dtype, mode):
            model = importlib.import_module(f"harness.workloads.classifiers.{name}")
            arrays = model.inputs((4, 8), np.random.default_rng(0), **dict.fromkeys(model.KEYS, 16))
            tensors = [tf.constant(a, dtype if a.dtype.kind == "f" else None) for a in arrays]
            def compile(function):
                compiled = adapter.compile(function, mode)
                trace = lambda *batch: compiled.get_concrete_function(*batch).graph.get_operations()
                trace._jit_compile = compiled._jit_compile
                return trace
            step, _ = model.in_keras(*tensors, compile=compile)
            return {op.type for op in step()}
        assert "CudnnRNNV3" in operations("lstm", "bfloat16", "compiled")
        assert "CudnnRNNV3" not in operations("lstm", "float32", "xla")
        loss = "SparseSoftmaxCrossEntropyWithLogits"
        assert loss in operations("embedding", "float64", "xla")
        found = kernels.get_registered_kernels_for_op(loss).kernel
        on_gpu = [kernel for kernel in found if kernel.device_type == "GPU"]
        assert on_gpu and not any("DT_DOUBLE" in str(kernel) for kernel in on_gpu)
        with np.testing.assert_raises_regex(Failure, "no GPU kernel for this loss in float64"):
            operations("embedding", "float64", "compiled")

        ran = []
        op_callbacks.add_op_callback(lambda name, *_, **__: ran.append(name))
        with tf.device("/CPU:1"):
            adapter.wait(None)
        assert ran == ["SyncDevice"], ran
    """
    in_own_process("tensorflow", script)


def test_jax_lowers_for_cuda_in_full_precision_and_with_cusparse(require):
    require("jax")
    script = """
        def lowered(function, *operands):
            traced = adapter.jax.jit(function).trace(*operands)
            return traced.lower(lowering_platforms=("cuda",)).as_text()
        for recipe in RECIPES:
            assert "precision = [HIGHEST, HIGHEST]" in lowered(recipe, ones)
        from jax.experimental.sparse import _lowerings  # its plan comes from the CUDA plugin
        planner = Mock(build_csr_matmat_descriptor=lambda *_: (0, b""))
        _lowerings._get_module = lambda target: planner
        assert "cusparse" in lowered(adapter.sparse_matmul, adapter.sparse_to_device(sparse), ones)
    """
    in_own_process("jax", script)


def test_pytorchs_recipes_stay_on_the_card_and_cudnn_is_strict(require):
    """A fake tensor has no values, so a recipe that looked at one would raise."""
    require("torch")
    script = """
        from frameworks import Unsupported
        torch = adapter.torch
        assert not torch.backends.cudnn.allow_tf32
        assert "_cuda_synchronize" in torch.cuda.synchronize.__code__.co_names
        with torch._subclasses.FakeTensorMode():
            for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16):
                # A CPU build cannot slice even a fake CUDA tensor, as the search does.
                for recipe, device in zip(RECIPES, ["cuda"] * 3 + ["meta"]):
                    result = recipe(torch.empty(8, 8, dtype=dtype, device=device))
                    assert (adapter.device_of(result), result.dtype) == ("gpu:0", dtype)

        adapter.device = torch.device("cuda")  # a T4
        with patch.object(torch.cuda, "get_device_capability", lambda: (7, 5)):
            with patch.object(torch.cuda, "is_bf16_supported", lambda emulated: emulated):
                compiled = adapter.compile(adapter.gram, "compiled")
        with np.testing.assert_raises_regex(Unsupported, "8.0 for bfloat16"):
            compiled(torch.ones(2, 2, dtype=torch.bfloat16))

        from torch._inductor import cudagraph_trees, cudagraph_utils, list_mode_options
        def compile(function, fullgraph, dynamic, mode):
            assert list_mode_options(mode) == {"triton.cudagraphs": True}
            return function
        with patch.object(torch, "compile", compile), patch.multiple(
            torch.cuda, is_bf16_supported=Mock(), reset_peak_memory_stats=(reset := Mock())
        ):
            with np.testing.assert_raises_regex(Unsupported, "no CUDA graph"):
                adapter.compile_in_pieces(int, "cuda_graphs")()  # which PyTorch skips silently
            reset.reset_mock()
            cudagraph_trees.get_container(0).tree_manager = Mock(get_roots=lambda: roots)
            roots = []
            graph = adapter.compile(lambda: reset.call_count, "cuda_graphs")
            assert [graph() for _ in range(4)] == [0, 1, 1, 1] and torch.backends.cudnn.benchmark
            skip = cudagraph_utils.log_cudagraph_skip_and_bump_counter
            partly = adapter.compile_in_pieces(lambda why: roots.append(skip(why)), "cuda_graphs")
            [partly("as for a piece on the CPU") for _ in range(3)]
            with np.testing.assert_raises_regex(Unsupported, "no CUDA graph"):
                never = adapter.compile_in_pieces(skip, "cuda_graphs")
                [never("as for a model that changes its input") for _ in range(2)]
            with np.testing.assert_raises_regex(Unsupported, "no CUDA graph"):
                adapter.compile(skip, "cuda_graphs")("as for a function that changes its input")
        adapter.device = torch.device("cpu")
        with np.testing.assert_raises_regex(Unsupported, "need a CUDA device"):
            adapter.compile(adapter.gram, "cuda_graphs")
    """
    in_own_process("torch", script)


def test_paddles_wait_is_what_its_own_ends_in(require):
    require("paddle")
    in_own_process(
        "paddle",
        'assert "_device_synchronize" in adapter.paddle.device.synchronize.__code__.co_names',
    )


@pytest.mark.parametrize(
    "precision, override", [("strict", "0"), ("tf32", None), ("default", None)]
)
def test_paddles_lstm_is_kept_from_tf32_by_cudnns_own_switch(precision, override):
    variables = PaddleAdapter().environment(Settings(device="gpu:0", precision=precision))
    assert variables.get("NVIDIA_TF32_OVERRIDE") == override


def test_cupys_search_partitions_a_bounded_number_of_scores_at_once(monkeypatch):
    """NumPy stands in for CuPy."""
    monkeypatch.setattr(cupy, "PARTITIONED_SCORES", 200)
    adapter = cupy.CuPyAdapter()
    adapter.cupy = Mock(wraps=np)
    rows = np.random.default_rng(0).normal(size=(50, 8))
    index = adapter.cosine_index(rows)
    found, scores = adapter.cosine_topk(rows, index, 3)
    assert np.array_equal(found, np.argsort(-index @ index.T)[:, :3])
    assert np.allclose(scores, np.take_along_axis(index @ index.T, found, 1))
    assert max(call.args[0].size for call in adapter.cupy.argpartition.call_args_list) == 200


def test_the_cupy_wheel_has_every_name_that_the_adapter_uses(tmp_path):
    python = environment(tmp_path / "env", "cupy-cuda13x", "-c", ROOT / "constraints.txt")
    source = (ROOT / "frameworks/cupy.py").read_text()
    names = set(re.findall(r"\b(?:cupy|cp)\.([\w.]+)", source))
    assert {"argpartition", "cuda.runtime.deviceSynchronize"} < names
    script = f"""
        import operator
        operator.attrgetter(*{names!r})(adapter.cupy)
        assert adapter.details()["build"].startswith("CUDA 13")
        assert "cpu" not in adapter.devices()
        from cupy.cuda._compiler_cache import DiskKernelCacheBackend
        os.environ.update(adapter.environment(Settings(cache={str(tmp_path / "cache")!r})))
        assert DiskKernelCacheBackend()._cache_dir == {str(tmp_path / "cache")!r}
    """
    in_own_process("cupy", script, python)
