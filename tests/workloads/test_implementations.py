"""Several implementations in one contender, in every view, the gate and diff."""

import json

import pytest

from harness.model.key import CellKey
from harness.stats.gate import gate_pairs

RACE = """
import time
inputs, SHAPES = lambda shape, rng: rng.random(shape), [8]
FUNCTIONS = {"numpy": {"quick": abs, "slow": lambda x: time.sleep(0.01) or abs(x)}}
FUNCTIONS["lone"] = {"f": abs}
"""
WAYS = """
implementations = {
    "matmul": {
        "einsum": lambda self, a, b: np.einsum("...ik,...kj->...ij", a, b),
        "wrong": lambda self, a, b: -(a @ b),
    }
}
"""


def test_each_is_a_cell_that_every_view_names(run_compare, run_harness, workload):
    run = run_compare(
        workload(RACE), "--threads", 1, frameworks=["numpy", "lone=numpy"], budget=0.2
    )
    assert [(cell["id"], cell["implementation"]) for cell in run.cells] == [
        ("mine:8/numpy/cpu/float32/eager/t1/quick", "quick"),
        ("mine:8/numpy/cpu/float32/eager/t1/slow", "slow"),
        ("mine:8/lone/cpu/float32/eager/t1", None),
    ]
    views = [
        run_harness("report", run.out, "--format", "markdown"),
        run_harness("diff", run.out, run.out),
    ]
    for text in (
        run.stdout,
        (run.out / "report.html").read_text("utf-8"),
        *(v.stdout for v in views),
    ):
        assert "NumPy quick" in text and "NumPy slow" in text
    assert ",slow," in run_harness("report", run.out, "--format", "csv").stdout
    saved = json.loads((run.out / "benchmark.json").read_text())["benchmarks"]
    assert [each["params"].get("implementation") for each in saved] == ["quick", "slow", None]


def test_the_gate_holds_a_lone_contender_to_its_first(run_compare, workload):
    run = run_compare(workload(RACE), "--fail-slower", "10%", budget=None)
    (fired,) = run.results["gate"]
    assert "NumPy slow takes" in fired and "as long as NumPy quick" in fired and run.status == 1


@pytest.mark.parametrize(
    "cells, pairs",
    [
        ("old/a old/b new/a new/b", "new/a:old/a new/b:old/b"),
        ("old/ new/a new/b", "new/a:old/ new/b:old/"),
        ("old/a old/b new/", "new/:old/a"),
    ],
)
def test_across_contenders_the_gate_pairs_namesakes(cells, pairs):
    def key(text):
        label, name = text.split("/")
        return CellKey("x:1", label, "cpu", "float32", "eager", 1, name or None)

    expected = [tuple(map(key, pair.split(":"))) for pair in pairs.split()]
    assert gate_pairs(list(map(key, cells.split()))) == expected


def test_an_adapter_offers_several_and_each_is_checked(run_compare, run_harness, plugin):
    adapter = plugin("ways", WAYS)
    run = run_compare("matmul:9", "gram:9", frameworks=[adapter])
    found = [(cell["implementation"], cell["status"]) for cell in run.cells]
    assert found == [("einsum", "ok"), ("wrong", "mismatch"), (None, "ok")]
    assert "einsum" in run.results["contenders"][0]["code"]["matmul"]
    said = run_harness("check", adapter, "--dtypes", "float32", "--devices", "cpu").stdout
    assert "eager wrong]" in said and "eager einsum]" not in said


def test_a_child_that_overrides_the_method_is_not_credited_with_its_parents(run_compare, plugin):
    child = plugin("ways", WAYS)
    child.write_text(
        child.read_text() + "class Child(Planted):\n    matmul = NumpyAdapter.matmul\n"
    )
    (cell,) = run_compare("matmul:9", frameworks=[child]).cells
    assert (cell["implementation"], cell["status"]) == (None, "ok")
