from pathlib import Path

from harness.analysis.answer import answer
from harness.model import storage
from harness.views.tables import audit
from tests.views.constructed import finding, run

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
    assert [each.text for each in answer(results)] == [
        "lib.cos in a fails 5 of 6 checks: “tiny”, “zero” (float16) and “huge”. "
        "For (1e-9) in float32 it gives 0.2, not 0.96."
    ]
    assert audit.findings(results)[0].note == "Audited: lib.cos in a."


def test_a_range_of_safe_norms_is_no_fault():
    results = storage.load(SAVED)
    (said,) = (each for each in answer(results) if each.topic == "Safe norms")
    assert "paddle is right for norms from 0.0001 to 2e+09 in float32." in said.text
    assert said.tone == "plain"
    (table,) = (each for each in audit.findings(results) if each.title == "Safe norms")
    assert ("0.0001 to 2e+09", "plain") in [(entry.text, entry.tone) for entry in table.rows[0]]


def test_having_no_safe_norm_is_a_fault():
    results = run(findings=[finding("a", "none", "wrong", topic="Safe norms")])
    assert answer(results)[0].tone == "warn"
    assert audit.outcome(results.findings[0]).tone == "bad"
