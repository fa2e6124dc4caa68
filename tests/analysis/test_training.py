"""The answer for training, from results alone."""

from harness.model.results import Cell
from harness.stats.verdicts import assign_verdicts_and_ranks
from harness.views.charts.costs import phases_and_memory
from harness.views.palette import palette
from tests.views.constructed import phases, run, said


def trained(**models):
    """Each model has a (contender, mode, milliseconds, megabytes) for each cell."""
    cells = []
    for model, rows in models.items():
        case = f"train:8x9:model={model}"
        own = [
            Cell(
                **{"id": f"{case}/{who}/{mode}", "case": case, "contender": who, "mode": mode},
                **{"workload": "train", "shape": [8, 9], "params": {"model": model}, "texts": 8},
                **{"dtype": "float32", "device": "cpu", "threads": 1, "status": "ok"},
                **{"samples_s": [ms / 1e3] * 12, "rounds": list(range(12)), "median_s": ms / 1e3},
                process_bytes=mb * 10**6,
            )
            for who, mode, ms, mb in rows
        ]
        assign_verdicts_and_ranks(own)
        cells += own
    return cells


def sentences(**models):
    return said(run(trained(**models)))


def test_each_framework_is_taken_at_its_best():
    modes = [("a", "eager", 9, 300), ("a", "xla", 1, 600), ("b", "eager", 2, 300)]
    assert sentences(lstm=modes)["Answer"].startswith(
        "At train:8x9:model=lstm, stay with a xla: it is 2.0× as fast as b, the next fastest. "
        "b needs the least memory."
    )


def test_small_differences_name_no_winner():
    text = sentences(conv=[("a", "eager", 1, 300), ("b", "eager", 1.02, 320)])["Answer"]
    assert "b may be as fast" in text and "No framework clearly needs the least memory." in text


def test_overall_counts_only_the_models_that_all_ran():
    both = [("a", "eager", 1, 300), ("b", "eager", 4, 100)]
    found = sentences(bow=both, conv=both, lstm=[("b", "eager", 1, 100)])
    assert found["Over all models"].splitlines() == [
        "a won 2 of the 2 models that they all ran.",
        "b took 4.0× as long as the fastest, on average over the 2 models that they all ran.",
    ]


def test_the_chart_shows_the_memory_that_the_text_speaks_of():
    results = run(trained(bow=[("a", "eager", 1, 900), ("b", "eager", 1, 300)]))
    for cell, above_idle in zip(results.cells, (1, 2), strict=True):
        cell.host_peak_bytes, cell.phases = above_idle, phases([1])
    ((_, chart),) = phases_and_memory(results, palette([results])).sets.values()
    assert chart["data"][0]["text"] == ["900 MB", "300 MB"] and "whole process" in chart["title"]
