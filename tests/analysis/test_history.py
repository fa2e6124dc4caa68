import random
from datetime import timedelta

import pytest

from harness.analysis.across import run_names
from harness.analysis.history import history, history_headline, history_statements
from harness.model.results import InputFile
from harness.views.charts.history import cells_over_time
from harness.views.opening import opening
from harness.views.palette import palette
from harness.views.tables.across import side_by_side
from tests.views.constructed import cell, run


def nightly(count, slowed, labels=("numpy", "torch", "jax"), upgraded=(), busy=()):
    """The machine's own speed wanders by 1.8×. `slowed(n)` is torch's true time in run n."""
    rng, runs = random.Random(0), []
    for n in range(count):
        cells = []
        for size in (500, 1000):
            drift = rng.uniform(1, 1.8) * size * 1e-5
            for label in labels:
                time_s = drift * rng.uniform(0.98, 1.02) * (slowed(n) if label == "torch" else 1)
                cells.append(cell(label, time_s, size, seed=n, core_wait=float(n in busy)))
        results = run(cells)
        results.started += timedelta(days=n)
        results.settings.name = f"night-{n}"
        results.contenders[1].version = f"2.{sum(n >= each for each in upgraded)}"
        runs.append(results)
    return runs


def steps(runs):
    found = history(runs, run_names(runs))
    return {(step.after.run, step.after.cell.contender) for step in found.steps}


def test_drift_is_no_step_and_does_not_add_up():
    runs = nightly(50, lambda n: 1)
    found = history(runs, run_names(runs))
    assert not found.steps and not found.changes
    assert all(0.92 < point.level < 1.08 for line in found.lines.values() for point in line)


def test_a_step_is_listed_with_what_changed():
    runs = nightly(12, lambda n: 1.4 if n >= 7 else 1, upgraded=[3, 7])
    found = history(runs, run_names(runs))
    assert steps(runs) == {(7, "torch")} and list(found.changes) == [3, 7]
    first = next(history_statements(found))
    assert first.topic == "In night-7" and "torch version 2.1 → 2.2" in first.text
    for line in found.lines.values():
        assert line[-1].level == pytest.approx(1.4 if line[0].cell.contender == "torch" else 1, 0.1)


def test_a_spike_is_a_step_only_where_the_code_changed():
    def spike(n):
        return 1.6 if n == 4 else 1

    assert steps(nightly(9, spike)) == set()
    assert steps(nightly(9, spike, upgraded=[4, 5])) == {(4, "torch"), (5, "torch")}


def test_a_step_is_seen_across_a_busy_run():
    assert steps(nightly(8, lambda n: 1.5 if n >= 4 else 1, busy=[4])) == {(5, "torch")}


def test_a_change_of_timing_method_is_no_step():
    runs = nightly(6, lambda n: 3 if n >= 3 else 1)
    for each in runs[3:]:
        each.timing = 2
    assert steps(runs) == set()


def test_many_runs_go_by_date_and_show_only_the_latest_in_full():
    runs = nightly(50, lambda n: 1.5 if n >= 30 else 1)[::-1]
    first = opening(runs)
    assert first.full_report_indexes == [0] and [each.title for each in first.sections] == [
        "History"
    ]
    assert first.statements[0].topic == "In night-30"


def test_side_by_side_has_names_a_direction_and_marks_and_matches_other_thread_counts():
    laptop = run([cell("numpy", 8e-3, threads=1), cell("numpy", 6e-3, threads=2)])
    server = run([cell("numpy", 2e-3, threads=16, core_wait=1.0)])
    laptop.settings.name, server.settings.name = "laptop", "server"
    times = side_by_side([laptop, server])
    assert times.columns[2:] == ["laptop", "server", "server against laptop (unpaired)"]
    assert [entry.text for entry in times.rows[1][2:]] == [
        "6.00 ms on 2 threads",
        "2.00 ms on 16 threads*",
        "3.0× faster*",
    ]


def told(runs):
    return {each.topic: each.text for each in history_statements(history(runs, run_names(runs)))}


def test_a_slow_creep_is_told_once():
    found = told(nightly(12, lambda n: 1.05**n, upgraded=range(12)))
    text = found["Little by little, from night-0 to night-11"]
    assert len(found) == 1 and text.startswith("torch became 1.") and "2.1 → 2.12" in text


def test_a_failure_is_told_for_as_long_as_it_lasts():
    runs = nightly(5, lambda n: 1)
    for number in (0, 2, 3, 4):
        runs[number].cells[1].status = "mismatch"
    assert told(runs)["Failing since night-2"] == "torch at matmul:500."


def test_only_changes_that_reach_a_cell_are_given_as_its_cause():
    runs = nightly(4, lambda n: 3 if n == 3 else 1)
    runs[3].inputs = [InputFile(name="other.py", sha256="ab" * 32)]
    runs[2].contenders.append(runs[2].contenders[0].model_copy(update={"label": "gone"}))
    assert told(runs)["In night-3"].endswith(
        "The code and versions are the same, so this may be noise. The next run will tell."
    )


def headline(runs):
    return history_headline(history(runs, run_names(runs)))


def test_the_headline_says_what_got_slower_or_that_nothing_did():
    assert headline(nightly(4, lambda n: 1)).startswith("Nothing got clearly slower in the 4 runs")
    text = headline(nightly(4, lambda n: 2 if n >= 2 else 1, upgraded=[2]))
    assert text.startswith("In night-2, torch became 2.0× slower at matmul:")


def test_a_contender_that_one_run_lacks_is_named():
    runs = nightly(2, lambda n: 1)
    runs[1].cells = [each for each in runs[1].cells if each.contender != "jax"]
    assert told(runs)["Not in every run"] == "jax was not timed in night-1."


def test_a_point_with_no_control_is_hollow():
    runs = nightly(2, lambda n: 1)
    for number, results in enumerate(runs):
        results.cells.append(cell("torch", 1 + number / 2, 500, threads=1))
    gallery = cells_over_time(history(runs, run_names(runs)), palette(runs))
    symbols = [trace["marker"]["symbol"] for trace in gallery.sets["matmul:500"][0]["data"]]
    assert ["-open" in symbol[-1] for symbol in symbols] == [False, False, False, True]


def test_many_runs_of_several_machines_show_the_latest_of_each():
    runs = nightly(8, lambda n: 1)
    runs[0].machine.cpu = "Another"
    assert opening(runs).statements[-1].text.startswith("Only each machine's latest run is shown")
