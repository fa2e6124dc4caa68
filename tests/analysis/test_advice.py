"""The first screen says no more and no less than the tables under it."""

import math
import random

import pytest

from harness.analysis.advice import DIGITS
from harness.analysis.crossover import COUNTINGS, curves
from harness.model.dtypes import DTYPES
from harness.views.charts.breakeven import crossover
from harness.views.palette import palette
from harness.views.sections import sections
from harness.views.tables import breakeven, speed
from tests.views.constructed import cell, phases, run, said, texts


@pytest.mark.parametrize("doubt", [{"count": 3}, {"core_wait": 1}])
@pytest.mark.parametrize(
    ("densest_is_sure", "text"),
    [
        (False, "this run could not tell whether sparse is faster"),
        (True, "sparse is no faster at 10% density, and this run could not tell at 0.1%"),
    ],
)
def test_an_unsure_sparse_run_could_not_tell(doubt, densest_is_sure, text):
    cells = []
    for density, time_s, sure in ((0.1, 2, densest_is_sure), (0.001, 0.005, False)):
        case = {"workload": "sparse_matmul", "params": {"density": density}}
        case |= {} if sure else doubt
        cells += [cell("a", time_s, **case), cell("a", 1, mode="dense", **case)]
    assert said(run(cells))["Sparse or dense"] == f"With a at 256, {text}."


def test_an_unsure_compiled_run_could_not_tell():
    results = run([cell("a", 1, count=3), cell("a", 0.01, count=3, mode="compiled")])
    assert "could not tell" in said(results)["Compiling"]


def test_times_ratios_and_ranks_tell_one_story():
    rng = random.Random(0)
    for seed in range(20):
        cells = [cell(label, rng.uniform(1, 1.5), noise=0.1, seed=seed) for label in "abcde"]
        table = speed.timings(run(cells))
        ranks, times, ratios = (
            [row[table.columns.index(column)].value for row in table.rows]
            for column in ("#", "time", "against the baseline")
        )
        assert (ranks, times) == (sorted(ranks), sorted(times))
        assert ratios == pytest.approx([time_s / cells[0].median_s for time_s in times])


def test_a_busy_run_shows_no_rank():
    assert "#" not in speed.timings(run([cell("a", 1), cell("b", 2350, core_wait=1)])).columns


def on(device, time_s, size, label="a", one_off_s=1):
    steps = phases([time_s] * 3, one_off_s)
    return cell(label, time_s, size, device=device, noise=0, phases=steps)


def too_slow(device, projected_s, size):
    return cell("a", None, size, device=device, status="skipped", projected_s=projected_s)


def test_a_size_too_slow_for_the_cpu_counts_for_the_gpu_as_projected():
    small = [on("cpu", 1, 16), on("gpu:0", 3, 16, one_off_s=9)]
    results = run([*small, too_slow("cpu", 100, 64), on("gpu:0", 4, 64, one_off_s=300)])
    (found,) = curves(results)
    paying = "from a size between 16 and 64 (projected at 64)"
    unsure = "at no size measured (unsure at 64)"  # the CPU's start-up is not known
    assert [found.where(counting) for counting in COUNTINGS] == [paying, paying, unsure]
    assert texts(breakeven.speed_up_by_size(results))[1]["with copies"] == "25× faster, projected"
    ((chart,),) = crossover(results, palette([results])).sets.values()
    assert chart["data"][0]["marker"]["symbol"] == ["circle", "circle-open"]


@pytest.mark.parametrize(
    ("cells", "verdicts"),
    [
        ([too_slow("cpu", 7, 64), on("gpu:0", 4, 64)], ["unsure"]),
        ([too_slow("gpu:0", 100, 64), on("cpu", 4, 64)], ["slower"]),
        ([too_slow("gpu:0", 100, 64), too_slow("cpu", 900, 64)], []),
        ([too_slow("cpu", None, 64), on("gpu:0", 4, 64)], []),
    ],
)
def test_a_projection_decides_only_by_a_wide_margin_over_a_measurement(cells, verdicts):
    assert [each.pairs[0].verdict(COUNTINGS[0]) for each in curves(run(cells))] == verdicts


def test_the_best_gpu_cell_meets_the_best_cpu_cell_of_any_framework():
    cells = [
        on(device, time_s, size, label)
        for size, gpu_s in ((16, 2), (64, 0.5))
        for label, device, time_s in (("x", "cpu", 9), ("np", "cpu", 1), ("cp", "gpu:0", gpu_s))
    ]
    results = run(cells)
    assert "CPU or GPU" in [section.title for section in sections(results)]
    assert said(results)["Where the GPU pays, matmul"].startswith(
        "For the best on a GPU (cp gpu:0) against the best on the CPU (np cpu), "
        "the GPU wins from a size between 16 and 64. "
    )
    assert [row["against"] for row in texts(breakeven.speed_up_by_size(results))] == ["np cpu"] * 2


def test_the_digits_quoted_are_those_of_each_dtype():
    assert {name: round(each.bits * math.log10(2)) for name, each in DTYPES.items()} == DIGITS
