import ast
from pathlib import Path

from harness.analysis.answer import remarks
from harness.model import storage
from harness.model.dtypes import DTYPES
from harness.views.tables import audit
from harness.workloads.edge_cases import cosine
from tests.views.constructed import finding, run, said

SAVED = Path(__file__).parents[1] / "fixtures" / "audit-format-1.json"


def test_the_first_screen_says_which_function_fails_on_which_input():
    answers = [
        ("tiny: (1e-9)", "float64", "0.1", "wrong"),
        ("tiny: (1e-9)", "float32", "0.2", "wrong"),
        ("zero: (0)", "float32", "0.96", "right"),
        ("zero: (0)", "float16", "NaN", "wrong"),
        ("huge: (1e20)", "float32", "0", "wrong"),
        ("huge: (100)", "float16", "0", "wrong"),
    ]
    results = run(
        findings=[
            finding("a", got, outcome, question, dtype=dtype, function="lib.cos")
            for question, dtype, got, outcome in answers
        ]
    )
    assert [each.text for each in remarks(results)] == [
        "lib.cos in a fails 5 of 6 checks: “tiny”, “zero” (float16) and “huge”. "
        "For (1e-9) in float32 it gives 0.2, not 0.96."
    ]
    assert audit.findings(results)[0].note == "Audited: lib.cos in a."


def test_a_range_of_safe_norms_is_no_fault():
    results = storage.load(SAVED)
    (ranges,) = (each for each in remarks(results) if each.topic == "Safe norms")
    assert "paddle is right for norms from 0.0001 to 2e+09 in float32." in ranges.text
    assert ranges.tone == "plain"
    (table,) = (each for each in audit.findings(results) if each.title == "Safe norms")
    assert ("0.0001 to 2e+09", "plain") in [(entry.text, entry.tone) for entry in table.rows[0]]


def test_having_no_safe_norm_is_a_fault():
    results = run(findings=[finding("a", "none", "wrong", topic="Safe norms")])
    assert remarks(results)[0].tone == "warn"
    assert audit.outcome(results.findings[0]).tone == "bad"


def test_a_recipe_that_is_wrong_is_marked_and_told():
    results = run(findings=[finding("a", "0.96", question="subnormal", adapter_got="0 (wrong)")])
    assert audit.findings(results)[0].rows[0][-1].tone == "bad"
    assert "In a, even the recipe fails the check “subnormal”." in said(results)["What to use"]


def test_a_pair_is_named_with_vectors_of_one_length():
    for pair in cosine.required_pairs(DTYPES["float32"]):
        x, y = map(ast.literal_eval, pair.name.partition(": ")[2].split(" and "))
        assert len(x) == len(y)
