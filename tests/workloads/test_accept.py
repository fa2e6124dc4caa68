"""`accept`: the user says what is close enough, and is shown the distance."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import harness
from harness.views import markdown

compare = partial(harness.compare, budget=0.01)
X = np.random.default_rng(0).standard_normal((50, 16)).astype("f4")
WAYS = {"exact": lambda x: x * 1, "fine": lambda x: x.round(1), "coarse": lambda x: x.round()}


def least_cosine(a, b):
    a, b = a.astype(float), b.astype(float)
    return ((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min()


MEASURES = {
    "cosine=0.99": ("cosine", least_cosine),
    "top1=0.85": ("top1", lambda a, b: (a.argmax(1) == b.argmax(1)).mean()),
    "rtol=1e-3,atol=0.06": ("largest difference", lambda a, b: abs(a - b).max()),
}


def statuses(results):
    return [cell.status for cell in results.cells]


@pytest.mark.parametrize("rule", MEASURES)
def test_a_rule_decides_and_its_distance_is_a_direct_calls(rule):
    results, (name, measure) = compare(WAYS, args=(X,), accept=rule), MEASURES[rule]
    assert statuses(results) == ["ok", "ok", "mismatch"] and rule in results.cells[2].reason
    for cell in results.cells:
        wanted = measure(WAYS[cell.implementation](X), X)
        assert cell.agreement.measured == {name: pytest.approx(wanted, rel=1e-6)}


@pytest.mark.parametrize("form", [pd.DataFrame, sp.csr_array, lambda a: {"y": a, "name": "n"}])
def test_the_rows_of_a_table_or_a_sparse_matrix_have_the_same_cosines(form):
    ways = lambda x: form(x.round()), lambda x: form(x * 1)
    measured = compare(*ways, args=(X,), accept="cosine=0.5").cells[1].agreement.measured
    assert measured["cosine"] == pytest.approx(least_cosine(X, X.round()))


@pytest.mark.parametrize("form", [np.float32, np.int8, lambda a: a.astype(str)])
@pytest.mark.thorough_variants("int8")
def test_a_vector_of_classes_is_scored_one_by_one(form):
    ways = lambda x: form(x.argmax(1)), lambda x: form(x.round().argmax(1))
    measured = compare(*ways, args=(X,), accept="top1=0.1").cells[1].agreement.measured
    assert measured == {"top1": (X.argmax(1) == X.round().argmax(1)).mean()}


def test_every_view_shows_the_distance_and_whose_rule_it_was(tmp_path):
    results = compare(WAYS, args=(X,), accept="cosine=0.5", out=tmp_path)
    distance = f"cosine {np.floor(least_cosine(X, X.round()) * 1e5) / 1e5:.5g}"
    page = (tmp_path / "report.html").read_text("utf-8")
    for view in (str(results), results._repr_html_(), page, markdown.render([results])):
        assert distance in " ".join(view.split()) and "your rule" in view
        assert "to within rounding" not in " ".join(view.split())
    row = results.to_dataframe().iloc[2]
    assert (row["accept"], row["cosine"]) == (
        "cosine=0.5",
        pytest.approx(least_cosine(X, X.round())),
    )
    benchmarks = json.loads((tmp_path / "benchmark.json").read_text())["benchmarks"]
    assert benchmarks[2]["extra_info"]["measured"]["cosine"] == row["cosine"]


def test_a_function_gets_the_values_as_they_were_returned():
    def same_rows(got, expected):
        return set(got["table"].index) == expected["rows"]

    def top(x, count=3):
        table = pd.DataFrame(x).nlargest(count, 0)
        return {"table": table, "rows": set(table.index)}

    results = compare(top, top, partial(top, count=4), args=(X,), accept=same_rows)
    assert statuses(results) == ["ok", "ok", "mismatch"]
    assert "the function same_rows" in results.cells[2].reason


@pytest.mark.parametrize(
    "function, words", [(lambda a, b: 1 / 0, "ZeroDiv"), (np.isclose, "True or")]
)
def test_a_faulty_function_is_named(function, words):
    reason = compare(WAYS, args=(X,), accept=function).cells[1].reason
    assert "your accept function failed" in reason and words in reason


def test_any_times_without_a_check_and_says_so():
    results = compare(lambda x: np.random.random(3), lambda x: "other", args=(X,), accept="any")
    assert statuses(results) == ["ok", "ok"] and results.cells[0].agreement.checks == {}
    assert "Not checked" in str(results) and "Accepted" not in str(results)


def test_a_stale_result_fails_whatever_the_distance():
    kept = {}
    ways = lambda x: x * 1, lambda x: kept.setdefault(0, x * 1), lambda x: x.round(1)
    assert statuses(compare(*ways, args=(X,), accept="cosine=0.9")) == ["ok", "mismatch", "ok"]


def test_a_half_type_is_held_to_float32():
    results = compare(lambda x: x / 3, args=(X,), dtypes="float16", accept="rtol=1e-6")
    assert statuses(results) == ["mismatch"]


FILE = """
inputs = lambda shape, rng: rng.standard_normal(shape)
reference, bound = lambda x: x, lambda eps, x: eps
FUNCTIONS = {"numpy": {"near": lambda x: x * 1.001, "far": lambda x: x * 1.5}}
"""


@pytest.mark.parametrize(
    "line, option, wanted",
    [
        ("", [], "mismatch mismatch"),
        ("ACCEPT = 'rtol=0.01'", [], "ok mismatch"),
        ("ACCEPT = lambda got, expected: abs(got / expected).max() < 1.2", [], "ok mismatch"),
        ("ACCEPT = 'rtol=0.01'", ["--accept", "cosine=0.999"], "ok ok"),
    ],
)
@pytest.mark.thorough_variants("*-option1-*")
def test_accept_wins_over_a_bound_and_the_option_over_the_file(
    run_compare, workload, line, option, wanted
):
    run = run_compare(f"{workload(FILE, line)}:3x9", *option)
    assert " ".join(cell["status"] for cell in run.cells) == wanted
    assert line or 'ACCEPT = "rtol=0.002,' in run.cells[0]["reason"]


@pytest.mark.parametrize("rule", ["cosine", "cosine=2", "rtol=-1", "top=1", "", "rtol=nan", 0.99])
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(harness.InputError, match="accept takes"):
        compare(WAYS, args=(X,), accept=rule)


def test_built_in_workloads_keep_their_own_bounds():
    with pytest.raises(harness.InputError, match="your own functions"):
        compare("matmul:4", accept="any", frameworks="numpy")
