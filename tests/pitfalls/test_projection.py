import numpy as np
import pytest

from harness.stats.projection import project


def test_set_up_is_counted_once():
    found = project(np.cumsum([5.0] + [0.01] * 99), pairs=10_000)
    assert found.steady_s == pytest.approx(5 + 9_999 * 0.01)
    assert found.growing_s is None


@pytest.mark.parametrize("sampled", [33, 100, 203])
def test_a_growing_cost_is_bounded_below_and_followed_to_its_sum(sampled):
    costs = 0.01 + 0.001 * np.arange(5_000)
    found = project(np.cumsum(costs[:sampled]), len(costs))
    assert found.early_pair_s < found.late_pair_s
    assert found.steady_s < costs.sum() / 10
    assert found.growing_s == pytest.approx(costs.sum())


def test_one_stall_is_not_growth():
    assert project(np.cumsum([0.01] * 90 + [3.0] + [0.01] * 9), 1_000).growing_s is None


@pytest.mark.parametrize("pairs", [1, 2, 50])
def test_a_loop_that_finished_took_what_it_took(pairs):
    finished = np.cumsum(np.arange(1.0, pairs + 1))
    found = project(finished, pairs)
    assert (found.steady_s, found.growing_s) == (finished[-1], None)
