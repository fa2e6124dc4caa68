"""A plugin may subclass any built-in adapter, and use each member that has no underscore."""

import importlib
import inspect
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest

from frameworks import Adapter, Settings

ROOT = Path(__file__).parents[2]
CLASSES = {
    "numpy": "NumpyAdapter",
    "torch": "TorchAdapter",
    "tensorflow": "TensorFlowAdapter",
    "paddle": "PaddleAdapter",
    "jax": "JaxAdapter",
    "cupy": "CuPyAdapter",
    "faiss": "FaissAdapter",
    "opencl": "OpenCLAdapter",
    "python": "PythonAdapter",
}
HOOKS = """environment(settings) setup(settings) version() details() devices() device_name(device)
    why_no_gpu() mended(array) to_device(array) sparse_to_device(matrix) to_host(result)
    wait(result) device_of(result) compile(function,mode) is_out_of_memory(error)
    reset_peak_memory() peak_memory() builtin_cosine(x,y)"""
DENSE = "matmul(a,b) gram(a) cosine(x) unit_rows(x)"
SEARCH = "cosine_index(corpus) cosine_topk(queries,index,k)"
EVERY = f"{DENSE} {SEARCH} sparse_matmul(s,b)"
METHODS = {
    "base": "",
    "numpy": f"{EVERY} largest(scores,k) norms(x)",
    "torch": EVERY,
    "tensorflow": EVERY,
    "paddle": f"{EVERY} rescaled_unit_rows(x)",
    "jax": f"{EVERY} gpus()",
    "cupy": EVERY,
    "faiss": SEARCH,
    "opencl": f"{DENSE} gemm(a,b,transposed) kernel(name,dtype)",
    "python": f"{DENSE} {SEARCH} dots(left,right,code)",
}
# requires, install, joins, position, modes, masks_gpus, limits_gpu_memory
ATTRIBUTES = {
    "base": ((), "", "if_installed", 100, (), True, False),
    "numpy": (("numpy",), "numpy", "always", 1, (), True, False),
    "torch": (("torch",), "torch", "always", 2, ("compiled",), True, True),
    "tensorflow": (("tensorflow",), "tensorflow", "always", 3, ("compiled", "xla"), True, True),
    "paddle": (("paddle",), "paddlepaddle", "always", 4, ("compiled",), True, True),
    "jax": (("jax", "jaxlib"), "jax", "if_installed", 100, ("compiled",), True, True),
    "cupy": (("cupy",), "cupy-cuda13x", "if_installed", 100, (), True, True),
    "faiss": (("faiss",), "faiss-cpu", "if_installed", 100, (), True, False),
    "opencl": (("pyopencl", "pyclblast"), "pyopencl pyclblast", "if_named", 100, (), False, False),
    "python": ((), "", "if_named", 100, (), True, False),
}
# A subclass's cosine, which uses its parent's helpers and every attribute that setup sets.
COSINES = {
    "numpy": "u = x / self.norms(x); return self.matmul(u, self.unit_rows(x).T)",
    "torch": "assert self.gpu is None and self.backend in ('cuda', 'mps'); "
    "u = self.unit_rows(x).to(self.device); return self.torch.mm(u, u.T)",
    "tensorflow": "assert self.on_gpu is False; "
    "u = self.unit_rows(x); return self.tf.matmul(u, u, transpose_b=True)",
    "paddle": "assert self.on_gpu is False and isinstance(self.place, self.paddle.CPUPlace); "
    "return self.paddle.matmul(self.unit_rows(x), self.rescaled_unit_rows(x).T)",
    "jax": "assert self.gpus() == []; "
    "u = self.jax.device_put(self.unit_rows(x), self.device); return self.jnp.inner(u, u)",
    "faiss": "assert self.faiss.__name__ == 'faiss'; u = self.unit_rows(x=x); return u @ u.T",
    "opencl": "assert isinstance(self.queue, self.cl.CommandQueue) and self.blas.gemm; "
    "assert self.queue.device == self.found['cpu'] and isinstance(x, self.arrays.Array); "
    "assert isinstance(self.kernel('unit_rows', x.dtype), self.cl.Kernel) and self.kernels; "
    "u = self.unit_rows(x); return self.gemm(u, u, True)",
    "python": "assert x.width == len(x.rows[0]); "
    "u = self.unit_rows(x); return self.dots(u, u, x.code)",
}
# In a process of its own, as in a run: frameworks break each other's libraries.
SUBCLASS = """
import os, numpy as np
from frameworks import Settings
from frameworks.{name} import {parent}

class Mine({parent}):
    name = "mine"
    def cosine(self, x): {body}

mine = Mine()
mine.setup(Settings())
if "cpu" not in mine.devices():
    os._exit(77)
result = mine.cosine(mine.to_device(np.array([[3, 4], [4, 3]], "float32")))
mine.wait(result)
np.testing.assert_allclose(mine.to_host(result), [[1, 0.96], [0.96, 1]], rtol=1e-5)
os._exit(0)  # some frameworks take seconds to shut down
"""


def adapter_class(name):
    if name == "base":
        return Adapter
    return getattr(importlib.import_module(f"frameworks.{name}"), CLASSES[name])


@pytest.mark.parametrize("name", METHODS)
def test_methods_keep_their_parameters(name):
    adapter = adapter_class(name)()
    for text in f"{HOOKS} {METHODS[name]}".split():
        method, _, listed = text.rstrip(")").partition("(")
        names = listed.split(",") if listed else []
        signature = inspect.signature(getattr(adapter, method))
        assert list(signature.parameters)[: len(names)] == names, text
        signature.bind(*names)  # a parameter that was added has a default
        signature.bind(**dict.fromkeys(names))


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_class_attributes(name):
    cls = adapter_class(name)
    requires, install, joins, position, modes, masks, limits = ATTRIBUTES[name]
    assert issubclass(cls, Adapter) and isinstance(cls.settings, Settings)
    assert name == "base" or cls.name == name
    assert (cls.requires, cls.install) == (requires, install)
    assert (cls.joins, cls.position) == (joins, position)
    assert (cls.masks_gpus, cls.limits_gpu_memory) == (masks, limits)
    assert isinstance(cls.modes, tuple) and set(cls.modes) >= set(modes)


@pytest.mark.parametrize("name", COSINES)
def test_a_subclass_runs_on_its_parents_members(require, name):
    require(*ATTRIBUTES[name][0])
    script = SUBCLASS.format(name=name, parent=CLASSES[name], body=COSINES[name])
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=600
    )
    if done.returncode == 77 and not os.environ.get("CI"):
        pytest.skip("no driver offers the CPU")
    assert done.returncode == 0, done.stderr


def test_numpys_largest():
    best = adapter_class("numpy")().largest(np.array([[1.0, 9.0, 3.0, 7.0]]), 2)
    assert sorted(best[0]) == [1, 3]


def set_up_on_a_gpu(name, monkeypatch):
    """The adapter, and the stand-in that it took for its framework."""
    monkeypatch.setitem(sys.modules, name, framework := MagicMock())
    adapter = adapter_class(name)()
    adapter.settings = Settings(device="gpu:0")
    adapter.setup(adapter.settings)
    return adapter, framework


def test_what_cupy_sets_up(monkeypatch):
    adapter, cupy = set_up_on_a_gpu("cupy", monkeypatch)
    assert adapter.cupy is cupy and adapter.device is cupy.cuda.Device.return_value
    assert adapter.pool is cupy.get_default_memory_pool.return_value


def test_what_tensorflow_sets_up_only_on_a_gpu(monkeypatch):
    adapter, tf = set_up_on_a_gpu("tensorflow", monkeypatch)
    assert adapter.on_gpu is True and adapter.scope is tf.device.return_value
