"""The workload files of docs/workloads.md, and the ids of their cells."""

import textwrap

import numpy as np
import pytest

FILES = {
    # With neither reference nor bound, two that differ both fail.
    "lone": """
        SHAPES = [3, (2, 2)]
        def inputs(shape, rng):
            assert type(shape) is tuple and isinstance(rng, np.random.Generator)
            return rng.standard_normal(shape)
        FUNCTIONS = {"numpy": lambda x: 2 * x, "child": lambda x: 2 * x + 0.25}
        """,
    # The reference overrules the first contender.
    "mixed": """
        def inputs(shape, rng):
            return np.full(shape, 0.1), np.arange(shape[0]), np.ones(shape, bool)
        def reference(x, ids, mask):
            assert x.dtype == np.float64
            assert (ids.dtype.kind, mask.dtype.kind) == ("i", "b")
            return x[ids] * mask, ids
        FUNCTIONS = {
            "numpy": lambda x, ids, mask: (x[ids] * mask + 0.25, ids),
            "child": lambda x, ids, mask: (x[ids] * mask, ids),
        }
        """,
    # A dict is passed in its own order, and each output has its own bound: 2**22 eps is 0.5.
    "named": """
        def inputs(shape, rng):
            return {"z": np.full(shape, 8.0), "a": np.full(shape, 2.0)}
        def reference(z, a):
            return {"ratio": np.full(z.shape, 4.0), "sum": z + a}
        def bound(eps, z, a):
            return {"ratio": 2**22 * eps, "sum": a / 2}
        FUNCTIONS = {
            "numpy": lambda z, a: {"ratio": z / a + 0.375, "sum": z + a + 0.75},
            "child": lambda z, a: {"ratio": z / a + 0.75, "sum": z + a},
        }
        """,
    "bounded": """
        def inputs(shape, rng):
            return rng.standard_normal(shape)
        def bound(eps, x):
            return 0.5
        FUNCTIONS = {"numpy": lambda x: 2 * x, "child": lambda x: 2 * x + 0.25}
        """,
    "given": """
        def inputs(shape, rng):
            raise AssertionError("--data replaces it")
        FUNCTIONS = {"numpy": lambda a, b: a - b}
        """,
    "faulty": "FUNCTIONS = {'numpy': abs}",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workloads")
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(f"import numpy as np\n{textwrap.dedent(text)}")
    return folder


def statuses(run):
    return {cell["id"]: cell["status"] for cell in run.cells}


def test_inputs_shapes_reference_and_bound(run_compare, plugin, folder):
    cases = [folder / case for case in ("lone.py", "mixed.py:4", "named.py:2x3x4", "bounded.py:5")]
    contenders = ["numpy", plugin("child", "")]
    run = run_compare(*cases, "--threads", "1", frameworks=contenders, budget=0.002)
    assert statuses(run) == {
        "lone:3/numpy/cpu/float32/eager/t1": "mismatch",
        "lone:3/child/cpu/float32/eager/t1": "mismatch",
        "lone:2x2/numpy/cpu/float32/eager/t1": "mismatch",
        "lone:2x2/child/cpu/float32/eager/t1": "mismatch",
        "mixed:4/numpy/cpu/float32/eager/t1": "mismatch",
        "mixed:4/child/cpu/float32/eager/t1": "ok",
        "named:2x3x4/numpy/cpu/float32/eager/t1": "ok",
        "named:2x3x4/child/cpu/float32/eager/t1": "mismatch",
        "bounded:5/numpy/cpu/float32/eager/t1": "ok",
        "bounded:5/child/cpu/float32/eager/t1": "ok",
    }
    assert run.status == 1


def test_data_files_are_the_arguments_and_a_parents_entry_serves(run_compare, plugin, idle, folder):
    np.save(folder / "a.npy", [[5.0, 7.0]])
    np.save(folder / "b.npy", [[1.0, 2.0]])
    options = "--data a.npy --data b.npy --threads 1 --save-outputs"
    contenders = [plugin("heir", ""), idle]
    run = run_compare("given.py", *options.split(), frameworks=contenders, cwd=folder)
    assert statuses(run) == {
        "given:1x2/heir/cpu/float32/eager/t1": "ok",
        "given:1x2/idle/cpu/float32/eager/t1": "unsupported",
    }
    assert np.load(run.out / run.cell(contender="heir")["output"]).tolist() == [[4, 5]]


def test_a_fault_in_the_file_exits_with_2(run_compare, folder):
    assert run_compare(folder / "faulty.py:4").status == 2
