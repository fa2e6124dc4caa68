import random
import re

from harness.commands.calibrate import Comparison, Rates, random_cases, trial
from harness.model.results import Settings, Versus


def test_it_prints_a_rate_for_each_case(run_harness):
    run = run_harness("calibrate", "matmul:8,16", "--trials", 2, "--budget", 0.01)
    assert run.status == 0
    # One round gives no verdict, whatever the machine is doing.
    assert re.search(r"numpy +matmul:16 +0 of 2 +\d of 2 +0 of 2", run.stdout)
    assert re.search(r"all +0 of 4", run.stdout)
    assert "raise --budget" in run.stdout


def test_a_contender_that_cannot_run_is_refused(run_harness, plugin):
    run = run_harness("calibrate", "matmul:8", "--frameworks", plugin("x", "matmul = None"))
    assert run.status == 2 and "has no matmul method" in run.stderr


def test_rates_count_winners_on_either_side():
    def seen(verdict, ratio):
        return Versus(baseline="a", ratio=ratio, low=ratio, high=ratio, verdict=verdict, rounds=12)

    doubles = [seen("faster", 0.9), seen("slower", 1.1), seen("tie", 1), seen("unsure", 1)]
    found = Rates([Comparison("numpy", "matmul:8", each, {0.1: each}) for each in doubles])
    assert (found.false_winners, found.covered, found.seen[0.1]) == (2, 2, 1)
    assert round(found.error_p95, 6) == 0.1


def test_the_planted_slowdown_slows(plugin):
    """A call that sleeps takes as long on a busy machine, so no timing's luck decides this."""
    sleeper = plugin("x", "def matmul(self, a, b):\n    time.sleep(0.03)\n    return a @ b")
    (found,) = trial(
        str(sleeper), Settings(cases=["matmul:8"], budget=0.5), random.Random(0), [2.0]
    )
    assert found.slowed[2.0].ratio > 2 * found.double.ratio


def test_its_processes_differ_in_their_imports(plugin, tmp_path):
    body = f"""
        def matmul(self, a, b):
            with open({str(tmp_path)!r} + f"/{{os.getpid()}}", "a") as file:
                print(len(sys.modules), file=file)
            return a @ b
        """
    list(
        trial(str(plugin("x", body)), Settings(cases=["matmul:8"], budget=0.001), random.Random(1))
    )
    assert len({file.read_text().split()[0] for file in tmp_path.iterdir()}) > 1


def test_its_sizes_are_drawn_from_the_whole_range_odd_ones_too():
    sizes = sorted(int(case.partition(":")[2]) for case in random_cases(40, random.Random(0)))
    assert 48 <= sizes[0] < 55 and 1350 < sizes[-1] <= 1500
    assert {size % 2 for size in sizes} == {0, 1}
