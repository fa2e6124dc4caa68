import pytest

from harness.analysis.answer import answer, decision, details
from harness.analysis.wording import listed
from harness.model.results import Contender
from tests.views.constructed import cell, finding, large, run, way


def said(results):
    return {statement.topic: statement.text for statement in answer(results)}


def test_a_winner_comes_with_its_lead_and_its_sure_lead():
    results = run([cell("a", 2e-3, noise=0), cell("b", 1e-3, noise=0), cell("c", 5e-3)])
    assert said(results)["matmul"] == "At 256, use b: 2.00× as fast as a (surely at least 1.92×)."


def test_sizes_with_one_outcome_share_a_sentence_in_order_of_size():
    times = {1000: (1, 3), 16: (2, 1), 64: (1, 1), 256: (1, 2)}
    cells = [
        cell(c, t, size, noise=0) for size in times for c, t in zip("ab", times[size], strict=True)
    ]
    assert said(run(cells))["matmul"] == (
        "At 16, use b: 2.00× as fast as a (surely at least 1.92×).\n"
        "At 64, use a: surely within 5% of the fastest; b may be as fast.\n"
        "At 256 and 1000, use a: 2.00× and 3.00× as fast as b (surely at least 1.92×)."
    )


@pytest.mark.parametrize(
    ("doubtful", "remedy"), [({"noise": 0.5}, "raise --budget"), ({"count": 5}, "fewer than 8")]
)
def test_noise_names_no_winner_and_gives_the_remedy(doubtful, remedy):
    sentences = said(run([cell("a", 1.0), cell("b", 1.1, **doubtful)]))
    assert "surely at least" not in sentences["matmul"]
    assert remedy in sentences["Unsure"]


def test_the_bound_allows_for_every_cell_that_is_not_surely_slower():
    far = cell("c", 1.3, count=8)
    far.samples_s[0] = 0.8
    assert said(run([cell("a", 1.0, noise=0), cell("b", 1.1), far]))["matmul"] == (
        "At 256, use a: surely within 26% of the fastest; c may be as fast."
    )


def test_a_race_for_third_place_raises_no_doubt():
    cells = [cell("c", 5, noise=0.3), cell("d", 5, noise=0.3), cell("a", 1), cell("b", 2)]
    assert "Unsure" not in said(run(cells))


def test_a_busy_machine_is_named_once_and_gets_no_advice():
    cells = [
        cell(c, t, n, core_wait=t - 1) for n in (8, 9) for c, t in zip("ab", (1, 7), strict=True)
    ]
    statements = answer(run(cells))
    assert [each.topic for each in statements] == ["Too busy to tell", "Agreement"]
    assert "nothing is ranked in any case: stop other programs" in statements[0].text


def test_a_cell_that_takes_more_cores_than_it_was_given_is_named():
    cells = [cell("a", 1, threads=1, cores_busy=1.02), cell("b", 1, threads=1, cores_busy=1.2)]
    assert said(run(cells))["Warning"] == (
        "b at matmul:256: it kept 1.2 cores busy, though it was given 1."
    )


def test_each_dtype_has_its_own_answer():
    half = {"dtype": "float16"}
    sentences = said(run([cell("a", 2), cell("b", 4), cell("a", 9, **half), cell("b", 1, **half)]))
    assert "use a:" in sentences["matmul in float32"]
    assert "use b:" in sentences["matmul in float16"]


def test_a_wrong_answer_comes_first_and_is_never_advised():
    wrong = cell("b", 0.1, status="mismatch", reason="element 3")
    results = run([cell("a", 1.0), wrong])
    assert answer(results)[0].topic == "Wrong answer"
    assert said(results)["matmul"] == "At 256, only a was timed."
    assert said(results)["Agreement"].startswith("1 of 2 outputs agree")


def test_an_output_that_was_not_checked_is_not_said_to_agree():
    assert "Agreement" not in said(run([cell("a", 1.0, agreement=None)]))


def test_an_unfinished_run_says_how_to_finish():
    pending = cell("a", None, 64, status="skipped", reason="interrupted")
    text = said(run([cell("a", 1.0), pending], complete=False, pending=["matmul:64"]))
    assert "matmul:64" in text["Unfinished run"]
    assert "--resume" in text["Unfinished run"]


@pytest.mark.parametrize(("status", "tone"), [("unavailable", "quiet"), ("error", "bad")])
def test_a_framework_that_is_broken_is_worse_than_one_that_is_missing(status, tone):
    contenders = [Contender(label="b", adapter="b", problem="why")]
    results = run([cell("a", 1.0), cell("b", None, status=status)], contenders=contenders)
    assert [each.tone for each in answer(results) if each.text == "why"] == [tone]


def test_many_sizes_give_a_count_instead_of_a_sentence_each():
    statements = details(large())
    assert max(len(each.text) for each in decision(large())) < 300
    assert any("Of 100 cases" in each.text for each in statements)
    assert sum(len(each.text) for each in statements) < 1500


def test_the_ladder_skips_a_way_that_was_wrong():
    ways = [way("loop", 90), way("wrong", 900, status="mismatch", reason="pair 3")]
    text = said(run([cell("a", 0.009, 943, workload="cosine", noise=0)], ways=ways))
    assert "“loop” in numpy, is projected to take 90.0 s: 10,000×" in text["Pitfalls, cosine:943"]
    assert "pair 3" in text["Failed"]


def test_an_audit_counts_only_the_checks_that_a_framework_supports():
    findings = [
        finding("a", "0.96"),
        finding("b", "0.24", "wrong"),
        finding("b", "0.96", question="ordinary"),
        finding("b", "", "unsupported", question="half"),
    ]
    assert said(run(findings=findings)) == {
        "Cosine": "b fails 1 of 2 checks: “small norms”. "
        "For “small norms” in float32 it gives 0.24, not 0.96.\na passes all."
    }


def test_lists():
    assert [listed("a"), listed("aba"), listed("abc")] == ["a", "a and b", "a, b and c"]
    assert listed("abcde", most=3) == "a, b and 3 more"


def test_warnings_that_differ_only_in_their_figures_are_told_once():
    cells = [
        cell(label, 1.0, threads=32, cores_busy=busy)
        for label, busy in zip("abc", (9.5, 10.1, 2.0), strict=True)
    ]
    assert [each.text for each in answer(run(cells)) if each.topic == "Warning"] == [
        "a, b and c at matmul:256: it kept 2.0–10.1 of its 32 cores busy."
    ]
