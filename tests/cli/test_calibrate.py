import re

from harness.commands.calibrate import Comparison, Rates, trial
from harness.model.results import Settings, Versus


def test_it_prints_a_rate_for_each_case(run_harness):
    run = run_harness("calibrate", "matmul:8,16", "--trials", 2, "--budget", 0.01)
    assert run.status == 0
    # One round gives no verdict, whatever the machine is doing.
    assert re.search(r"numpy +matmul:16 +0 of 2 +0 of 2 +0 of 2", run.stdout)
    assert re.search(r"all +0 of 4", run.stdout)
    assert "raise --budget" in run.stdout


def test_a_contender_that_cannot_run_is_refused(run_harness, plugin):
    run = run_harness("calibrate", "matmul:8", "--frameworks", plugin("x", "matmul = None"))
    assert run.status == 2 and "has no matmul method" in run.stderr


def test_rates_count_winners_on_either_side():
    def seen(verdict, ratio):
        return Versus(baseline="a", ratio=ratio, low=ratio, high=ratio, verdict=verdict, rounds=12)

    doubles = [seen("faster", 0.9), seen("slower", 1.1), seen("tie", 1), seen("unsure", 1)]
    found = Rates([Comparison("numpy", "matmul:8", each, each) for each in doubles])
    assert (found.false_winners, found.ties, found.slowdowns_seen) == (2, 1, 1)
    assert round(found.error_p95, 6) == 0.1


def test_the_planted_slowdown_slows(plugin):
    """A call that sleeps takes as long on a busy machine, so no timing's luck decides this."""
    sleeper = plugin("x", "def matmul(self, a, b):\n    time.sleep(0.03)\n    return a @ b")
    (found,) = trial(str(sleeper), Settings(cases=["matmul:8"], budget=0.5), slowdown=2.0)
    assert found.slowed.ratio > 2 * found.double.ratio
