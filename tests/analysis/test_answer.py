import pytest

from harness.analysis.wording import listed
from harness.model.results import Contender
from harness.views.first_screen import first_screen
from tests.views.constructed import cell, finding, large, run, said, way


@pytest.mark.parametrize(
    ("doubtful", "topic", "remedy"),
    [({"noise": 0.5}, "Close call", "with --budget"), ({"count": 5}, "Unsure", "fewer than 8")],
)
def test_noise_names_no_winner_and_gives_the_remedy(doubtful, topic, remedy):
    sentences = said(run([cell("a", 1.0), cell("b", 1.1, **doubtful)]))
    assert "use " not in sentences["Answer"] and "it is" not in sentences["Answer"]
    assert remedy in sentences[topic]


def test_the_bound_allows_for_every_cell_that_is_not_surely_slower():
    far = cell("c", 1.3, count=8)
    far.samples_s[0] = 0.8
    assert said(run([cell("a", 1.0, noise=0), cell("b", 1.1), far]))["Answer"].startswith(
        "At matmul:256, stay with a: c may be as fast, but nothing is more than 26% faster."
    )


def test_a_race_for_third_place_raises_no_doubt():
    cells = [cell("c", 5, noise=0.3), cell("d", 5, noise=0.3), cell("a", 1), cell("b", 2)]
    assert list(said(run(cells))) == ["Answer"]


def test_a_busy_machine_is_named_once_and_gets_no_advice():
    cells = [
        cell(c, t, n, core_wait=t - 1) for n in (8, 9) for c, t in zip("ab", (1, 7), strict=True)
    ]
    sentences = said(run(cells))
    assert list(sentences) == ["Answer", "Too busy to tell"]
    assert sentences["Answer"].startswith("The machine was too busy to tell which is fastest.")
    assert "Stop them or lower --threads" in sentences["Too busy to tell"]


def test_a_cell_that_takes_more_cores_than_it_was_given_is_named():
    cells = [cell("a", 1, threads=1, cores_busy=1.02), cell("b", 1, threads=1, cores_busy=1.2)]
    assert said(run(cells))["Warning"] == (
        "b at matmul:256: it kept 1.2 cores busy, though it was given 1."
    )


def test_each_dtype_has_its_own_answer():
    half = {"dtype": "float16"}
    sentences = said(run([cell("a", 2), cell("b", 4), cell("a", 9, **half), cell("b", 1, **half)]))
    assert sentences["Answer"].startswith("At matmul:256 in float32, stay with a:")
    assert "b in float16 is 2.0× as fast as a in float32" in sentences["Other dtypes"]


def test_a_wrong_answer_comes_first_and_is_never_advised():
    wrong = cell("b", 0.1, status="mismatch", reason="element 3")
    results = run([cell("a", 1.0), wrong])
    assert said(results) == {
        "Answer": "b gave a wrong answer at matmul:256. The other result is correct to within "
        "rounding. At matmul:256, only a was right, and it takes 1.00 s.",
        "Wrong answer": "b at matmul:256: element 3",
    }


def test_an_output_that_was_not_checked_is_not_said_to_agree():
    assert said(run([cell("a", 1.0, agreement=None)]))["Answer"].endswith("not fully checked.")


def test_an_unfinished_run_says_how_to_finish():
    pending = cell("a", None, 64, status="skipped", reason="interrupted")
    text = said(run([cell("a", 1.0), pending], complete=False, pending=["matmul:64"]))
    assert "matmul:64" in text["Unfinished run"]
    assert "--resume" in text["Unfinished run"]


@pytest.mark.parametrize(("status", "tone"), [("unavailable", "quiet"), ("error", "bad")])
def test_a_framework_that_is_broken_is_worse_than_one_that_is_missing(status, tone):
    contenders = [Contender(label="b", adapter="b", problem="why")]
    results = run([cell("a", 1.0), cell("b", None, status=status)], contenders=contenders)
    assert [each.tone for each in first_screen(results).statements if each.text == "why"] == [tone]


def test_many_sizes_give_a_count_instead_of_a_sentence_each():
    sentences = said(large())
    assert "100 cases" in sentences["Answer"] and len(sentences["Answer"]) < 300
    assert sum(map(len, sentences.values())) < 1500


def test_the_ladder_skips_a_way_that_was_wrong():
    ways = [way("loop", 90), way("wrong", 900, status="mismatch", reason="pair 3")]
    text = said(run([cell("a", 0.009, 943, workload="cosine", noise=0)], ways=ways))
    assert "“loop” in numpy, would take 90.0 s, or 10,000×" in text["Answer"]
    assert "pair 3" in text["Failed"]


def test_an_audit_counts_only_the_checks_that_a_framework_supports():
    findings = [
        finding("a", "0.96"),
        finding("b", "0.24", "wrong"),
        finding("b", "0.96", question="ordinary"),
        finding("b", "", "unsupported", question="half"),
    ]
    assert said(run(findings=findings)) == {
        "Answer": "Built-in functions of b give wrong answers on some inputs. "
        "For example, b gives 0.24 instead of 0.96 for the float32 inputs “small norms”.",
        "Cosine": "b fails 1 of 2 checks: “small norms”. "
        "For “small norms” in float32 it gives 0.24, not 0.96.\na passes every check.",
    }


def test_lists():
    assert [listed("a"), listed("aba"), listed("abc")] == ["a", "a and b", "a, b and c"]
    assert listed("abcde", most=3) == "a, b and 3 more"


def test_warnings_that_differ_only_in_their_figures_are_told_once():
    cells = [
        cell(label, 1.0, threads=32, cores_busy=busy)
        for label, busy in zip("abc", (9.5, 10.1, 2.0), strict=True)
    ]
    assert [
        each.text for each in first_screen(run(cells)).statements if each.topic == "Warning"
    ] == [
        "a, b and c at matmul:256: each kept only 2.0–10.1 cores busy, out of 32, so it may "
        "not be running in parallel."
    ]
