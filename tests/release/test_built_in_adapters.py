"""A plugin may subclass any built-in adapter, and override what docs/plugins.md lists."""

import importlib
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

from frameworks import Adapter

ROOT = Path(__file__).parents[2]
CLASSES = {
    "numpy": "NumpyAdapter",
    "torch": "TorchAdapter",
    "tensorflow": "TensorFlowAdapter",
    "paddle": "PaddleAdapter",
    "jax": "JaxAdapter",
    "cupy": "CuPyAdapter",
    "faiss": "FaissAdapter",
    "sklearn": "SklearnAdapter",
    "opencl": "OpenCLAdapter",
    "python": "PythonAdapter",
}
HOOKS = """environment(settings) setup(settings) version() details() devices() device_name(device)
    why_no_gpu() mended(array) to_device(array) view_to_device(view) tracked(operand)
    sparse_to_device(matrix) to_host(result) wait(result) device_of(result) compile(function,mode)
    compile_in_pieces(function,mode) index_size(index) is_out_of_memory(error) reset_peak_memory()
    peak_memory() builtin_cosine(x,y)"""
DENSE = "matmul(a,b) gram(a) cosine(x)"
SEARCH = "cosine_index(corpus) cosine_topk(queries,index,k)"
FORWARD = f"{DENSE} {SEARCH} sparse_matmul(s,b)"
EVERY = f"{FORWARD} matmul_backward(a,b,g) cosine_backward(x,g)"
METHODS = {
    "base": "",
    "numpy": EVERY,
    "torch": EVERY,
    "tensorflow": EVERY,
    "paddle": EVERY,
    "jax": EVERY,
    "cupy": FORWARD,
    "faiss": SEARCH,
    "sklearn": f"cosine(x) {SEARCH}",
    "opencl": DENSE,
    "python": f"{DENSE} {SEARCH}",
}
# In a process of its own, as in a run: frameworks break each other's libraries.
SUBCLASS = """
import os, numpy as np
from frameworks import Settings
from frameworks.{name} import {parent}

class Mine({parent}):
    name = "mine"
    def cosine(self, x): return self.gram(x)  # for the unit rows below

mine = Mine()
mine.setup(Settings())
if "cpu" not in mine.devices():
    os._exit(77)
result = mine.cosine(mine.to_device(np.array([[0.6, 0.8], [0.8, 0.6]], "float32")))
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


@pytest.mark.parametrize("name", CLASSES)
def test_names_and_compiled_modes(name):
    cls = adapter_class(name)
    assert issubclass(cls, Adapter) and cls.name == name
    assert "compiled" in cls.modes or name not in ("torch", "tensorflow", "paddle", "jax")
    assert "xla" in cls.modes or name != "tensorflow"
    assert (cls.joins == "if_named") == (name in ("sklearn", "opencl", "python"))


@pytest.mark.parametrize(
    "name", [name for name in CLASSES if name not in ("cupy", "faiss", "sklearn")]
)
@pytest.mark.thorough_variants("tensorflow", "paddle", "jax", "opencl")
def test_a_subclass_changes_one_workload_and_keeps_the_rest(require, name):
    require(*adapter_class(name).requires)
    script = SUBCLASS.format(name=name, parent=CLASSES[name])
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=600
    )
    if done.returncode == 77 and not os.environ.get("CI"):
        pytest.skip("no driver offers the CPU")
    assert done.returncode == 0, done.stderr
