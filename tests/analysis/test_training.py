"""The answer for training, from results alone."""

from harness.analysis.training import model_statements, overall_statements
from harness.model.results import Cell, Results
from harness.stats.verdicts import assign_verdicts_and_ranks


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


def statements(**models):
    run = Results.model_construct(cells=trained(**models))
    return [each.text for each in (*overall_statements(run), *model_statements(run))]


def test_a_frameworks_own_modes_do_not_hide_its_lead():
    (text,) = statements(
        lstm=[
            ("a", "eager", 9, 300),
            ("a", "xla", 1, 600),
            ("a", "compiled", 1, 600),
            ("b", "eager", 2, 300),
        ]
    )
    assert text.startswith("Fastest is a xla (8,000 texts a second): 2.00× as fast as b eager")
    assert "Leanest is b eager (300 MB); against that, a xla 2.00×" in text


def test_small_differences_name_no_winner():
    (text,) = statements(conv=[("a", "eager", 1, 300), ("b", "eager", 1.02, 320)])
    assert text.startswith("No clear winner") and text.endswith("too close to order.")


def test_overall_counts_only_the_models_that_all_ran():
    both = [("a", "eager", 1, 300), ("b", "eager", 4, 100)]
    overall, *_ = statements(bow=both, conv=both, lstm=[("b", "eager", 1, 100)])
    first, a, b = overall.splitlines()
    assert first.startswith(
        "a is surely the fastest on all 2 models that they all ran. b is clearly"
    )
    assert "fastest on 2" in a and "3.00× as much memory" in a and "4.00× as long" in b
