import random

import pytest

from harness.analysis import diff
from harness.analysis.changes import Change, setup_changes
from tests.views.constructed import agreement, cell, finding, run


def drifting(seed, slowed=1.0, labels="abcd"):
    """A run on a machine that moves up to 2× from case to case, with 2% of bias a process."""
    rng = random.Random(seed)
    bias = {label: rng.uniform(0.98, 1.02) * (slowed if label == "a" else 1) for label in labels}
    drift = {size: rng.uniform(1, 2) for size in range(1, 8)}
    return run(
        [cell(c, drift[n] * bias[c], n, noise=0.05, seed=seed) for n in drift for c in labels]
    )


def fired(old, new):
    return diff.gate(diff.cell_changes(old, new), 0.1)


@pytest.mark.parametrize("seed", range(20))
def test_drift_passes_and_a_planted_slowdown_does_not(seed):
    old = drifting(seed)
    assert fired(old, drifting(seed + 1)) == []
    assert {line[0] for line in fired(old, drifting(seed + 1, slowed=1.3))} == {"a"}


def test_a_contender_that_got_faster_does_not_make_the_others_slower():
    assert fired(drifting(0), drifting(1, slowed=0.5)) == []


def test_upgraded_contenders_do_not_vouch_for_each_other():
    old = run([cell(label, 1) for label in "abcd"])
    new = run([cell(label, 1 if label == "d" else 1.5) for label in "abcd"])
    for contender in new.contenders[:3]:
        contender.version = "2.0"
    assert [line.split()[2] for line in fired(old, new)] == list("abc")
    assert setup_changes(old, new)[0] == Change("a version", "1.0", "2.0")


def test_with_no_control_only_what_drift_cannot_explain_fires():
    old = run([cell("a", 1)])
    assert fired(old, run([cell("a", 2)])) == []
    assert len(fired(old, run([cell("a", 2.5)]))) == 1


def test_the_cpu_is_no_control_for_a_gpu():
    old = run([cell("a", 1, device="gpu:0"), cell("b", 2)])
    assert fired(old, run([cell("a", 1, device="gpu:0"), cell("b", 1)])) == []


def test_a_cell_that_waited_for_a_core_is_unsure():
    old, new = run([cell("a", 1), cell("b", 1)]), run([cell("a", 9, core_wait=1), cell("b", 1)])
    assert [change.speed(0.1) for change in diff.cell_changes(old, new)] == ["unsure", "same"]


def test_a_cell_that_stops_running_or_vanishes_fires_and_one_that_starts_does_not():
    old = run([cell("a", 1), cell("b", 1), cell("c", None, status="error")])
    new = run([cell("a", None, status="unsupported"), cell("c", 1), cell("d", 1)])
    assert [(line.split()[2], line.split()[-1]) for line in fired(old, new)] == [
        ("a", "unsupported"),
        ("b", "absent"),
    ]


def test_precision_and_error():
    old = run([cell("a", 1), cell("b", 1)])
    worse, alike = agreement(bits=11, error=0.02), agreement(error=1.2e-5)
    new = run([cell("a", 1, agreement=worse), cell("b", 1, agreement=alike)])
    assert [change.accuracy() for change in diff.cell_changes(old, new)] == [
        "24 → 11 bits, error 1e-05 → 0.02",
        None,
    ]


def test_only_findings_that_differ():
    old = run(findings=[finding("a", "0.96"), finding("b", "0.24", "wrong")])
    new = run(findings=[finding("a", "0.96"), finding("b", "0.96")])
    assert diff.finding_changes(old, new) == [(old.findings[1], new.findings[1])]


def test_a_contender_that_went_is_one_change():
    old = run([cell("a", 1), cell("b", 1)])
    old.contenders[1].details = {"blas": "mkl"}
    assert setup_changes(old, run([cell("a", 1)])) == [Change("b version", "1.0", "none")]


@pytest.mark.parametrize(
    "time_s, slowed, fires", [(1e-5, 1.6, False), (1e-5, 2, True), (1e-2, 1.3, True)]
)
def test_quick_calls_are_allowed_to_drift_apart(time_s, slowed, fires):
    old, new = (run([cell("a", time_s * by), cell("b", time_s)]) for by in (1, slowed))
    assert bool(fired(old, new)) == fires


@pytest.mark.parametrize("slowed, fires", [(1.0, False), (1.1, False), (1.3, True)])
def test_a_slowdown_too_small_for_any_one_case_shows_over_all_of_them(slowed, fires):
    old, new = (
        run(
            [
                cell(c, by if c == "a" else 1, n, noise=0.2, seed=by)
                for n in range(1, 8)
                for c in "abc"
            ]
        )
        for by in (1, slowed)
    )
    changes = diff.cell_changes(old, new)
    assert "slower" not in [change.speed(0.1) for change in changes]
    assert bool(diff.gate(changes, 0.1)) == fires


def test_everyone_four_times_as_slow_is_not_called_the_same():
    old, new = (run([cell(label, time_s) for label in "ab"]) for time_s in (1, 4))
    assert [change.speed(0.1) for change in diff.cell_changes(old, new)] == ["unsure"] * 2


def test_a_question_is_the_same_however_its_vectors_are_written():
    old, new = (
        run(findings=[finding("a", "0.7", question=f"huge: {x} and (1, 2, 2)")])
        for x in ("(9, 9)", "(9, 9, 0)")
    )
    assert diff.finding_changes(old, new) == []
