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
from harness.stats.estimates import MIN_ROUNDS, paired_ratio, typical_times
from harness.wire.messages import TakeTurn, Turn
from harness.wire.tasks import MethodTask


class Scripted:
    """Stands in for a RemoteCell. With a `start_s` it has timing processes, each with its luck."""

    is_model = False

    def __init__(self, name, time_s, noise, order, dtype, start_s=None, luck=0.0):
        self.key, self.id = CellKey("matmul:8", name, "cpu", dtype, "eager", 1), name
        self.time_s, self.noise, self.order = time_s, noise, order
        self.rng, self.start_s, self.luck, self.factor = random.Random(name), start_s, luck, 1.0
        self.worker, self.task = SimpleNamespace(card=None), MethodTask("matmul")
        self.run = SimpleNamespace(pool=SimpleNamespace(cpu_s=lambda: 0.0))
        self.timing = start_s and SimpleNamespace(
            running=False,
            start=self.start,
            keep_last_output=lambda is_last: None,
            end_process=lambda: None,
        )

    def start(self, layout, keep_memory):
        self.timing.running, self.factor = True, 1 + self.rng.uniform(-self.luck, self.luck)
        return self.start_s

    def ask_timer(self, request, calls):
        return self.turn() if isinstance(request, TakeTurn) else None  # it remembers nothing

    def turn(self):
        self.order.append(self.id)
        seconds = self.factor * self.time_s * (1 + self.rng.uniform(-self.noise, self.noise))
        calls = max(round(0.004 / self.time_s), 1)
        return Turn(seconds, calls, calls * self.time_s, calls * self.time_s, queued_s=0)


@pytest.fixture(autouse=True)
def no_hypervisor(monkeypatch):
    monkeypatch.setattr(rounds, "stolen_s", lambda: 0.0)


def sampled(*times, noise, dtypes=("float32",) * 9, start_s=None, luck=0.0, **settings):
    order = []
    remotes = [
        Scripted(str(n), each, noise, order, dtypes[n], start_s, luck)
        for n, each in enumerate(times)
    ]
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


@pytest.mark.parametrize("start_s", [None, 0.05])
def test_one_long_turn_is_not_written_off_before_it_could_come_again(start_s):
    """The work falls on every tenth call of a process, and a new process counts from 0 again."""
    steady, lumpy = (Scripted(name, 0.02, 0.001, [], "float32", start_s) for name in "ab")
    times = {}

    def turn():
        process = times.setdefault(lumpy.factor, cycle([0.01] * 4 + [0.3] + [0.01] * 5))
        return Turn(time_s := next(process), 1, time_s, time_s, 0)

    lumpy.turn, lumpy.luck = turn, 0.5
    cells = sample_in_rounds([Measurement(steady), Measurement(lumpy)], count(), Settings())
    assert typical_times(cells) == pytest.approx([0.02, 0.039], rel=0.15)


@pytest.mark.parametrize("start_s, processes", [(0.02, 8), (0.2, 2), (5.0, 1)])
def test_the_dearer_a_process_the_fewer_a_cell_gets(start_s, processes):
    cells = sampled(1e-4, 1e-3 / 3, noise=0.001, start_s=start_s).cells
    assert [len(set(cell.processes)) for cell in cells] == [processes] * 2


def test_starting_processes_does_not_cost_a_small_budget_its_verdict():
    assert min(sampled(1e-4, 2e-4, noise=0.001, start_s=0.02, budget=0.08).rounds) >= MIN_ROUNDS


def test_a_larger_budget_buys_more_processes_and_a_finer_interval():
    small, large = (
        paired_ratio(*sampled(1e-4, 1e-4, noise=0.02, start_s=0.02, luck=0.03, budget=each).cells)
        for each in (0.3, 5)
    )
    assert large.processes > 3 * small.processes and large.half_width < small.half_width / 2
