import random
from itertools import combinations
from statistics import fmean

import pytest
from scipy import stats

from harness.stats.estimates import paired_ratio, typical_times
from harness.stats.verdicts import assign_verdicts_and_ranks, versus
from tests.views.constructed import cell


def drifting(seed):
    """Cells that leave at different rounds, on a machine that slows down threefold meanwhile."""
    rng = random.Random(seed)
    truth = [rng.uniform(1, 1.5) for _ in range(5)]
    cells = [
        cell(str(n), time, count=rng.randint(8, 60), noise=0.1) for n, time in enumerate(truth)
    ]
    for each in cells:
        each.samples_s = [sample * (1 + n / 30) for n, sample in enumerate(each.samples_s)]
    for each, time_s in zip(cells, typical_times(cells), strict=True):
        each.median_s = time_s
    assign_verdicts_and_ranks(cells)
    return cells, truth


@pytest.mark.parametrize("seed", range(30))
def test_times_ratios_and_ranks_tell_one_story(seed):
    cells, truth = drifting(seed)
    for each, time_s in zip(cells[1:], truth[1:], strict=True):
        assert each.versus.ratio == pytest.approx(each.median_s / cells[0].median_s)
        assert each.versus.ratio == pytest.approx(time_s / truth[0], rel=0.15)
    for quicker, slower in combinations(sorted(cells, key=lambda each: each.median_s), 2):
        assert quicker.rank <= slower.rank
        there, back = versus(slower, quicker), versus(quicker, slower)
        assert there.low < there.ratio < there.high and there.verdict != "faster"
        assert (there.verdict == "slower") == (back.verdict == "faster")


def test_work_done_on_every_tenth_call_counts():
    steady, lumpy = cell("steady", 1.0, count=200), cell("lumpy", 0.5, count=200)
    lumpy.samples_s[::10] = [15.5] * 20
    assert typical_times([steady, lumpy]) == pytest.approx([1, 2], rel=0.01)
    assert paired_ratio(lumpy, steady).low > 1


def test_one_interruption_does_not():
    steady, unlucky = cell("steady", 1.0), cell("unlucky", 1.0)
    unlucky.samples_s[3] = 100
    assert typical_times([steady, unlucky]) == pytest.approx([1, 1], rel=0.01)


@pytest.mark.parametrize("count", [8, 15, 100])
def test_the_interval_of_a_mean_is_students(count):
    steady, lumpy = cell("steady", 1.0, noise=0, count=count), cell("lumpy", 1.0, count=count)
    lumpy.samples_s[::3] = [5.0] * len(lumpy.samples_s[::3])
    error = stats.sem(lumpy.samples_s) / fmean(lumpy.samples_s)
    wanted = stats.t.ppf(0.995, count - 1) * error
    assert paired_ratio(lumpy, steady).half_width == pytest.approx(wanted, rel=0.02)
