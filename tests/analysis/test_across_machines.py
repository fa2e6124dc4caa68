import numpy as np
import pytest

from harness.agreement.sketch import sketch
from harness.analysis.machines import agree, exit_status, machine_headline, machine_statements
from harness.model.results import InputFile
from harness.views.tables.across import side_by_side
from harness.views.tables.machines import fastest_on_each_machine
from tests.views.constructed import agreement, cell, run


def machine(name, *cells, **fields):
    results = run(cells, **fields)
    results.machine.name = name
    return results


def said(*runs):
    statements = {each.topic: each.text for each in machine_statements(runs)}
    return {"Which machine": machine_headline(runs), **statements}


def output(values, truth, dtype="float32"):
    error = float(np.nanmax(np.abs(values - truth)))
    sums = [sketch(values, error)]
    return cell("numpy", 1e-3, dtype=dtype, sketches=sums, agreement=agreement(error=error))


def test_only_a_lead_that_load_cannot_explain_names_a_machine():
    laptop = machine("laptop", cell("numpy", 1e-5, 16), cell("numpy", 9e-2, 2048))
    server = machine(
        "server",
        cell("numpy", 1.3e-5, 16),
        cell("numpy", 5e-2, 2048),
        cell("torch", 1e-2, 2048, device="gpu:0"),
    )
    assert said(laptop, server)["Which machine"].startswith(
        "At matmul:2048, use server: with torch gpu:0 it is 9.0× as fast as laptop. "
        "In 1 other case, the machines are too close to call."
    )


def test_the_headline_and_both_tables_take_the_ratio_one_way():
    runs = machine("quick", cell("numpy", 1)), machine("slow", cell("numpy", 3))
    assert "use quick: with numpy it is 3.0× as fast as slow" in said(*runs)["Which machine"]
    assert fastest_on_each_machine(runs).rows[0][-1].text == "3.0× as fast"
    assert side_by_side(runs).rows[0][-1].text == "quick is 3.0× as fast"


def test_a_busy_machine_and_other_data_are_not_ranked():
    quick = machine("quick", cell("numpy", 1e-3))
    busy = machine("busy", cell("numpy", 9e-3, core_wait=1.0))
    other = machine(
        "other", cell("numpy", 9e-3), inputs=[InputFile(name="x", sha256="1", shape=[2])]
    )
    for rival in (busy, other):
        assert said(quick, rival)["Which machine"].startswith("No case was ranked on two machines")


def test_the_majority_stays_ranked_when_one_machine_differs():
    truth = np.random.default_rng(0).standard_normal(500)
    runs = [machine(name, output(truth, truth)) for name in "ab"]
    assert exit_status(runs) == 0
    runs.append(machine("odd", output(truth * 1.001, truth * 1.001)))
    assert "the outputs of odd differ" in said(*runs)["The machines disagree"]
    assert "odd" not in said(*runs)["Which machine"] and exit_status(runs) == 1


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_rounding_agrees_and_another_truth_does_not(dtype):
    rng = np.random.default_rng(1)
    eps = float(np.finfo(dtype).eps)
    for size in rng.integers(1, 3000, 200):
        truth = rng.standard_normal(size) * 10.0 ** rng.integers(-20, 20)
        a, b = (truth * (1 + eps * rng.uniform(-3, 3, size)) for _ in "ab")
        assert agree(output(a, truth, dtype), output(b, truth, dtype))
        other = truth * (1 + max(300 * eps, 1e-3))
        assert not agree(output(a, truth, dtype), output(other, other, dtype))
        if size > 50:
            assert not agree(output(a, truth, dtype), output(b[::-1], truth[::-1], dtype))


LONG = np.ones(2**22 + 5, np.float32)
IDS = np.arange(4096) + 10**6


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (LONG, np.r_[LONG[:-1], np.float32(9)]),
        (IDS, IDS + (IDS[7] == IDS)),
        (np.array([1, np.inf]), np.array([1, -np.inf])),
        (np.array([0, np.nan]), np.array([np.nan, 0])),
        (np.ones((4, 4)), np.ones(16)),
        (np.array([1j]), np.array([-1j])),
    ],
    ids=["last element", "integer", "infinity", "place of NaN", "shape", "complex"],
)
def test_any_part_of_an_output_can_differ(one, other):
    a, twin, b = (cell("numpy", 1, sketches=[sketch(x, 0)]) for x in (one, one.copy(), other))
    assert agree(a, twin) and not agree(a, b)


def test_a_run_with_another_seed_hides_no_disagreement():
    runs = [machine(str(n), output(np.full(9, n), np.full(9, n))) for n in (1.0, 2.0)]
    runs.append(machine("unrelated", cell("numpy", 1e-3)))
    runs[-1].settings.seed = 1
    assert "The machines disagree" in said(*runs)


def test_runs_with_other_helper_modules_are_not_raced():
    old, new, more = (
        machine(str(n), cell("numpy", 10.0**n), sources=sources)
        for n, sources in enumerate([{"module a": "1"}, {"module a": "2"}, {"module b": "1"}])
    )
    assert said(old, new)["Which machine"].startswith("No case was ranked on two machines")
    assert "use 0:" in said(old, more)["Which machine"]


def test_a_machines_warnings_are_told_with_its_name():
    runs = machine("a", cell("numpy", 1), warnings=["undecided"]), machine("b", cell("numpy", 1))
    assert said(*runs)["Warning on a"] == "undecided"
