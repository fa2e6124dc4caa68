import numpy as np
import pytest

from harness.agreement.sketch import sketch
from harness.analysis.machines import across_machines, exit_status
from harness.analysis.sketches import agree
from harness.model.dtypes import DTYPES
from harness.model.results import InputFile
from tests.views.constructed import agreement, cell, run


def machine(name, *cells, **fields):
    results = run(cells, **fields)
    results.machine.name = name
    return results


def said(*runs):
    return {each.topic: each.text for each in across_machines(runs)}


def output(values, truth, dtype="float32"):
    error = float(np.nanmax(np.abs(values - truth)))
    sums = sketch(values, DTYPES[dtype].eps)
    return cell("numpy", 1e-3, dtype=dtype, sketch=sums, agreement=agreement(error=error))


def test_only_a_lead_that_load_cannot_explain_names_a_machine():
    laptop = machine("laptop", cell("numpy", 1e-5, 16), cell("numpy", 9e-2, 2048))
    server = machine(
        "server",
        cell("numpy", 1.3e-5, 16),
        cell("numpy", 5e-2, 2048),
        cell("torch", 1e-2, 2048, device="gpu:0"),
    )
    close, clear = said(laptop, server)["matmul"].splitlines()
    assert close.startswith("At 16, laptop with numpy cpu led") and "too close to call" in close
    assert clear.startswith("At 2048, use server with torch gpu:0: 9.0")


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
    assert "the outputs of odd are" in said(*runs)["The machines disagree"]
    assert "odd" not in said(*runs)["matmul"] and exit_status(runs) == 1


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
