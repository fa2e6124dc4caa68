"""Each built-in adapter passes `check`, and does not pass by declining."""

import re

import pytest

WIDE = {"float64", "float32"}
ALL = WIDE | {"float16", "bfloat16"}
DENSE = ("matmul", "gram", "cosine", "cosine_topk")


def runs(dense, sparse=frozenset()):
    return dict.fromkeys(DENSE, dense) | {"sparse_matmul": sparse}


RUNS = {
    "numpy": runs(ALL - {"bfloat16"}, WIDE),
    "torch": runs(ALL, WIDE),
    "tensorflow": runs(ALL, ALL - {"bfloat16"}),
    "paddle": runs(WIDE),
    "jax": runs(ALL, WIDE),
    "faiss": runs(set()) | {"cosine_topk": {"float32"}},
    "onnxruntime": runs(ALL - {"bfloat16"}),
    "python": runs(WIDE),
    "opencl": runs(ALL - {"bfloat16"}) | {"cosine_topk": set()},
}


@pytest.mark.parametrize("name", RUNS)
def test_it_conforms(name, require_adapter, run_harness):
    require_adapter(name)
    dtypes = sorted(ALL)
    done = run_harness("check", name, "--devices", "cpu", "--dtypes", ",".join(dtypes))
    assert done.status == 0, done.stdout
    passed = {
        workload: {
            dtype
            for dtype, entry in zip(dtypes, re.split(" {2,}", entries.strip()), strict=True)
            if entry.endswith("passed")
        }
        for workload, entries in re.findall(r"^ (\w+) +cpu +eager(.*)", done.stdout, re.M)
    }
    assert passed == RUNS[name]


def test_opencl_on_a_cpu_driver_is_labelled_as_the_cpu(require_adapter, run_compare):
    require_adapter("opencl")
    done = run_compare("matmul:33x70x17", frameworks=["opencl"])
    assert done.cell(device="cpu")["status"] == "ok"
    assert done.results["contenders"][0]["devices"]["cpu"]


def test_opencl_without_its_wait_is_caught(require_adapter, run_compare, tmp_path):
    require_adapter("opencl")
    path = tmp_path / "hasty.py"
    path.write_text(
        "from frameworks.opencl import OpenCLAdapter\n"
        "class Hasty(OpenCLAdapter):\n"
        "    name = 'hasty'\n"
        "    def wait(self, result): pass\n"
    )
    (cell,) = run_compare("matmul:320", "--dtypes", "float16", frameworks=[path]).cells
    assert cell["status"] == "invalid"
    assert "wait()" in cell["reason"]
