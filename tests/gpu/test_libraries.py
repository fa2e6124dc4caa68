"""The adapters' GPU paths, as far as the real libraries go without a card."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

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
    """
    in_own_process("torch", script)


def test_paddles_wait_is_what_its_own_ends_in(require):
    require("paddle")
    in_own_process(
        "paddle",
        'assert "_device_synchronize" in adapter.paddle.device.synchronize.__code__.co_names',
    )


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
    """
    in_own_process("cupy", script, python)
