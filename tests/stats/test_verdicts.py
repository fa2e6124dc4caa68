import random

import pytest
from scipy.stats import binom

from harness.stats.estimates import median_ratio, typical_times
from harness.stats.verdicts import assign_verdicts_and_ranks, versus
from tests.views.constructed import cell


@pytest.mark.parametrize("count", [8, 11, 12, 20, 57, 400, 3000])
def test_the_interval_is_the_narrowest_that_holds_the_median_99_times_in_100(count):
    ratio = median_ratio([float(value) for value in range(1, count + 1)])
    outside = ratio.low - 1
    assert ratio.high == count - outside
    assert 2 * binom.cdf(outside, count, 0.5) <= 0.01 < 2 * binom.cdf(outside + 1, count, 0.5)


@pytest.mark.parametrize(
    "time_s, fields, verdict, doubt",
    [
        (1.1, {}, "slower", None),
        (0.9, {}, "faster", None),
        (1.005, {}, "tie", None),
        (1.03, {}, "unsure", "one process differs from another"),
        (1.02, {"noise": 0.3}, "unsure", "vary too much"),
        (9.0, {"count": 7}, "unsure", "with --budget"),
        (9.0, {"core_wait": 1.0}, "unsure", "waited for a core"),
    ],
)
def test_verdicts(time_s, fields, verdict, doubt):
    found = versus(cell("b", time_s, **fields), cell("a", 1.0))
    assert found.verdict == verdict
    assert doubt in found.doubt if doubt else found.doubt is None


def test_drift_that_hits_a_whole_round_cancels():
    a, b, rng = cell("a", 1.0), cell("b", 1.1), random.Random(0)
    drift = [rng.uniform(1, 3) for _ in a.rounds]
    for each in (a, b):
        each.samples_s = [s * factor for s, factor in zip(each.samples_s, drift, strict=True)]
    a.median_s, b.median_s = typical_times([a, b])
    found = versus(b, a)
    assert (found.verdict, found.ratio) == ("slower", pytest.approx(1.1, rel=0.005))


def test_cells_that_cannot_be_told_apart_share_a_rank_and_wrong_ones_have_none():
    cells = [cell("wrong", None, status="mismatch"), cell("a", 2), cell("b", 1), cell("c", 1.01)]
    assign_verdicts_and_ranks(cells)
    assert [each.rank for each in cells] == [None, 3, 1, 1]
    assert cells[2].versus.baseline == cells[1].id


def test_a_tie_does_not_depend_on_which_is_the_baseline():
    a, b = cell("a", 1.0, noise=0), cell("b", 1.0, noise=0)
    b.samples_s = [0.951, 1.0] * 6
    assert versus(a, b).verdict == versus(b, a).verdict == "unsure"


def test_no_number_of_rounds_makes_an_interval_narrower_than_two_processes_differ():
    found = versus(cell("b", 1.0, noise=0, count=3000), cell("a", 1.0, noise=0, count=3000))
    assert found.low < 0.965 and found.high > 1.035


def in_processes(name, time_s, processes, luck, seed=0, rounds=10):
    """Each process is off by its own luck, drawn with this deviation, in all of its rounds."""
    made, rng = cell(name, time_s, count=processes * rounds), random.Random(f"{name}{seed}")
    factors = [rng.lognormvariate(0, luck) for _ in range(processes)]
    made.processes = [1 + number // rounds for number in made.rounds]
    made.samples_s = [s * factors[n // rounds] for n, s in enumerate(made.samples_s)]
    return made


def settled(*cells):
    for each, time_s in zip(cells, typical_times(cells), strict=True):
        each.median_s = time_s
    return versus(*cells)


def test_processes_that_differ_widely_name_no_winner_between_equals():
    """Taken across the rounds, with 4% allowed, the interval would miss 1 in half of these."""
    verdicts = [
        settled(*(in_processes(name, 1.0, 12, luck=0.15, seed=seed) for name in "ab")).verdict
        for seed in range(200)
    ]
    assert verdicts.count("faster") + verdicts.count("slower") <= 4


@pytest.mark.parametrize("processes, verdict", [(1, "unsure"), (7, "unsure"), (40, "slower")])
def test_only_many_processes_can_show_three_percent(processes, verdict):
    slower, usual = (in_processes(*each, processes, luck=0.01) for each in (("b", 1.03), ("a", 1)))
    assert settled(slower, usual).verdict == verdict


@pytest.mark.parametrize(
    "processes, their_faults, verdict", [(2, 0, "unsure"), (2, 1400, "slower"), (8, 0, "slower")]
)
def test_page_faults_that_few_processes_took_may_be_their_luck(processes, their_faults, verdict):
    slower, usual = (in_processes(*each, processes, luck=0) for each in (("b", 0.03), ("a", 0.027)))
    slower.page_faults, usual.page_faults = 1400, their_faults
    assert settled(slower, usual).verdict == verdict
    assert versus(usual, slower).verdict == verdict.replace("slower", "faster")


def test_with_few_processes_the_interval_holds_each_of_them():
    lucky, usual = in_processes("b", 0.5, 4, luck=0), in_processes("a", 1.0, 4, luck=0)
    lucky.samples_s[-10:] = [0.6] * 10
    assert settled(lucky, usual).high > 0.6


@pytest.mark.parametrize("disturbed", [{"core_wait": 1.0}, {"stolen": 0.3}])
def test_nothing_is_ranked_on_a_busy_machine(disturbed):
    cells = [cell("a", 1), cell("b", 2), cell("c", 2350, **disturbed)]
    assign_verdicts_and_ranks(cells)
    assert [each.rank for each in cells] == [None] * 3
