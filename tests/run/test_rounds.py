"""When sampling stops, shown on scripted times."""

import random
from itertools import count
from types import SimpleNamespace

from harness.model.key import CellKey
from harness.model.results import Settings
from harness.run.cell import Measurement
from harness.run.rounds import sample_in_rounds
from harness.stats.verdicts import MIN_ROUNDS
from harness.wire.messages import Turn


class Scripted:
    """Stands in for a RemoteCell."""

    def __init__(self, name, time_s, noise, order):
        self.key, self.id = CellKey("matmul:8", name, "cpu", "float32", "eager", 1), name
        self.time_s, self.noise, self.order = time_s, noise, order
        self.rng = random.Random(name)

    def ask(self, request):
        self.order.append(self.id)
        seconds = self.time_s * (1 + self.rng.uniform(-self.noise, self.noise))
        return Turn(seconds, 1, wall_s=self.time_s, cpu_s=self.time_s, queued_s=0)


def sampled(*times, noise, budget):
    order = []
    cells = [Measurement(Scripted(str(n), each, noise, order)) for n, each in enumerate(times)]
    cells = sample_in_rounds(cells, count(), Settings(budget=budget))
    return SimpleNamespace(rounds=[len(cell.rounds) for cell in cells], order=order)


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
