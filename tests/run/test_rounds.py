"""When sampling stops, shown on scripted times."""

import random
from functools import partial
from itertools import chain, count, cycle, repeat
from types import SimpleNamespace

import pytest

from harness.model.key import CellKey
from harness.model.results import Settings
from harness.run import rounds
from harness.run.cell import Measurement
from harness.run.rounds import sample_in_rounds
from harness.stats.estimates import MIN_ROUNDS, typical_times
from harness.wire.messages import Turn


class Scripted:
    """Stands in for a RemoteCell."""

    def __init__(self, name, time_s, noise, order, dtype):
        self.key, self.id = CellKey("matmul:8", name, "cpu", dtype, "eager", 1), name
        self.time_s, self.noise, self.order = time_s, noise, order
        self.process, self.rng = None, random.Random(name)
        self.worker = SimpleNamespace(card=None)

    def ask(self, request, calls):
        self.order.append(self.id)
        seconds = self.time_s * (1 + self.rng.uniform(-self.noise, self.noise))
        return Turn(seconds, 1, wall_s=self.time_s, cpu_s=self.time_s, queued_s=0)


@pytest.fixture(autouse=True)
def no_hypervisor(monkeypatch):
    monkeypatch.setattr(rounds, "stolen_s", lambda: 0.0)


def sampled(*times, noise, dtypes=("float32",) * 9, **settings):
    order = []
    remotes = [Scripted(str(n), each, noise, order, dtypes[n]) for n, each in enumerate(times)]
    cells = sample_in_rounds(list(map(Measurement, remotes)), count(), Settings(**settings))
    return SimpleNamespace(rounds=[len(cell.rounds) for cell in cells], order=order, cells=cells)


def test_a_narrow_interval_stops_at_once_and_the_rounds_are_shuffled():
    run = sampled(0.01, 0.01, noise=0.001, budget=100)
    assert run.rounds == [MIN_ROUNDS] * 2
    assert {"".join(run.order[i : i + 2]) for i in range(0, len(run.order), 2)} == {"01", "10"}


def test_a_wide_interval_spends_the_budget():
    assert sampled(1 / 64, 1 / 64, noise=0.5, budget=1).rounds == [64, 64]


def test_a_far_laggard_leaves_early_while_close_rivals_go_on():
    first, rival, laggard = sampled(0.001, 0.001, 0.01, noise=0.1, budget=1).rounds
    assert first == rival > laggard == MIN_ROUNDS


def test_slow_calls_reach_a_verdict_unless_a_budget_forbids_it():
    assert sampled(1.0, 2.0, noise=0.001, budget=None).rounds == [MIN_ROUNDS] * 2
    assert sampled(1.0, 1.0, noise=0.001, budget=2).rounds == [2, 2]


def test_samples_go_to_the_fastest_and_not_to_the_race_for_third_place():
    first, second, third, fourth = sampled(0.001, 0.001, 0.005, 0.005, noise=0.1).rounds
    assert first == second > third == fourth == MIN_ROUNDS


@pytest.mark.parametrize("wanted", [{"fail_slower": 0.03}, {"budget": 1}])
def test_a_gate_or_a_budget_buys_samples_for_the_baselines_pairs(wanted):
    old, new, _ = sampled(0.005, 0.005, 0.001, noise=0.1, **wanted).rounds
    assert old == new > MIN_ROUNDS


def test_each_dtype_has_its_own_race():
    dtypes = ["float32", "float32", "float16"]
    first, second, half = sampled(0.005, 0.005, 0.001, noise=0.1, dtypes=dtypes).rounds
    assert first == second > MIN_ROUNDS <= half


def test_rounds_that_a_hypervisor_disturbed_are_left_out(monkeypatch):
    """It is asked before and after each round, and takes a second in each of the first five."""
    monkeypatch.setattr(rounds, "stolen_s", partial(next, chain(range(10), repeat(9))))
    (cell,) = sampled(0.01, noise=0.001).cells
    assert (cell.rounds, cell.stolen) == (list(range(5, 5 + MIN_ROUNDS)), 0)


def test_if_it_never_lets_go_the_cell_says_so(monkeypatch):
    monkeypatch.setattr(rounds, "stolen_s", partial(next, count()))
    (cell,) = sampled(0.1, noise=0.001).cells
    assert cell.rounds and cell.stolen > 0.1


def test_one_long_turn_is_not_written_off_before_it_could_come_again():
    steady, lumpy = (Scripted(name, 0.02, 0.001, [], "float32") for name in "ab")
    times = cycle([0.01] * 4 + [0.3] + [0.01] * 5)
    lumpy.ask = lambda request, calls: Turn(time_s := next(times), 1, time_s, time_s, 0)
    cells = sample_in_rounds([Measurement(steady), Measurement(lumpy)], count(), Settings())
    assert typical_times(cells) == pytest.approx([0.02, 0.039], rel=0.15)
