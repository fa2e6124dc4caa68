"""The sentences that open a report, and the picture and table that go with them."""

import pytest

from harness.analysis.standings import as_shown
from harness.analysis.wording import times
from harness.model.results import InputFile
from harness.views.charts.speed import speed_by_size
from harness.views.first_screen import first_screen
from harness.views.palette import palette
from harness.views.picture import picture
from harness.views.tables.speed import timings
from tests.views.constructed import agreement, cell, phases, run, said, texts

NAMES = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX"}


def named(label, time_s, size=256, **fields):
    names = {"contender_name": NAMES.get(label), "case_name": f"{size} × {size} product"}
    return cell(label, time_s, size, **{"noise": 0, **names, **fields})


def sweep(*rows):
    """Each row has the times of NumPy, PyTorch and JAX at one size: 10, 20 and so on."""
    sizes = enumerate(rows, start=1)
    return run([named(who, s, 10 * n) for n, row in sizes for who, s in zip(NAMES, row)])  # noqa: B905


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ([(2, 1, 5)], "For the 10 × 10 product, use PyTorch: it is 2.0× as fast as NumPy."),
        (
            [(2, 1, 1.01)],
            "For the 10 × 10 product, use PyTorch: it is 2.0× as fast as NumPy. "
            "This run could not tell JAX from PyTorch.",
        ),
        (
            [(1, 3, 2)],
            "For the 10 × 10 product, stay with NumPy: it is 2.0× as fast as JAX, "
            "the next fastest.",
        ),
        (
            [(1.01, 1, 2)],
            "For the 10 × 10 product, stay with NumPy: PyTorch may be as fast, but nothing is more "
            "than 6% faster.",
        ),
        (
            [(2, 1), (3, 1), (4, 1)],
            "Use PyTorch in all 3 cases: it is 2.0× to 4.0× as fast as NumPy.",
        ),
        (
            [(1, 1), (1, 2), (1, 3)],
            "Stay with NumPy in all 3 cases: nothing else is clearly faster. In 2 of them it is "
            "2.0× to 3.0× as fast as the next best.",
        ),
        (
            [(1, 1), (1, 2), (3, 1)],
            "Use PyTorch for the 30 × 30 product, where it is 3.0× as fast as NumPy. "
            "Stay with NumPy in the 2 other cases.",
        ),
        (
            [(1, 2, 2), (2, 1, 3), (2, 1, 3), (9, 3, 1)],
            "Use PyTorch in 2 of the 4 cases and JAX in 1, and stay with NumPy in 1. The largest "
            "gain is for the 40 × 40 product, where JAX is 9.0× as fast as NumPy.",
        ),
    ],
)
def test_the_headline_says_what_to_use_by_how_much_and_that_the_answers_agree(rows, text):
    results = sweep(*rows)
    agree = f"All {len(results.cells)} results are correct to within rounding."
    assert first_screen(results).headline == f"{text} {agree}"


@pytest.mark.parametrize(
    ("ratio", "text"),
    [
        (1.04, "1.04×"),
        (1.096, "1.1×"),
        (1.84, "1.8×"),
        (9.97, "10×"),
        (432, "430×"),
        (0.5, "0.50×"),
    ],
)
def test_a_ratio_has_two_figures_unless_that_would_hide_it(ratio, text):
    assert times(ratio) == text


def test_results_without_names_go_by_labels_and_ids():
    headline = said(run([cell("a", 2), cell("b", 1)]))["Answer"]
    assert headline.startswith("At matmul:256, use b: it is 2.0× as fast as a.")


def test_names_that_would_collide_are_told_apart():
    cells = [
        named(label, 1, params={"values": values}, contender_name="NumPy")
        for values in ("normal", "uniform")
        for label in ("numpy", "copy")
    ]
    rows = texts(first_screen(run(cells)).table)
    assert [(row["case"], row["contender"]) for row in rows[1:3]] == [
        ("256 × 256 product with values=normal", "copy"),
        ("256 × 256 product with values=uniform", "numpy"),
    ]


def test_plain_functions_go_by_their_own_names_and_only_agree():
    how = {"subject": "1", "workload": "functions", "case_name": "9 × 9 input", "cores_busy": 1}
    cells = [named("numpy", s, implementation=name, **how) for name, s in (("f", 3), ("g", 1))]
    assert said(run(cells, inputs=[InputFile(name="functions.py", sha256="1")])) == {
        "Answer": "For the 9 × 9 input, use “g”: it is 3.0× as fast as “f”. "
        "Both results agree to within rounding."
    }


def test_advice_for_a_contender_that_is_wrong_elsewhere_says_so():
    wrong = named("broken", None, 8, status="mismatch", reason="element 3")
    results = run([named("numpy", 1, 8), wrong, named("numpy", 2, 9), named("broken", 1, 9)])
    screen = first_screen(results)
    assert screen.headline.startswith("broken gave a wrong answer for the 8 × 8 product.")
    assert "use broken (but it is wrong elsewhere): it is 2.0× as fast" in screen.headline
    assert "use (but it is wrong elsewhere)" in [row["advice"] for row in texts(screen.table)]


def test_a_wide_gap_that_is_unsure_does_not_read_as_a_tie():
    results = run([cell("a", 3, count=5), cell("b", 1, count=5)])
    assert "b looks 3.0× as fast as a, but this run cannot be sure." in said(results)["Answer"]
    assert texts(first_screen(results).table)[0]["against a"] == "maybe 3.0× faster"


def test_a_wide_bound_is_a_factor():
    text = said(run([cell("a", 1, noise=0.5), cell("b", 1.1, noise=0.5)]))["Answer"]
    assert "could be up to" in text and "%" not in text


def test_a_busy_case_has_each_cells_own_time_and_no_verdict_anywhere():
    busy = [named("numpy", 1.74e-3, 8), named("torch", 1.96e-3, 8), named("jax", 9, 8, core_wait=1)]
    busy[0].median_s = 4.03e-3  # as drift removal can leave it
    results = as_shown(run([*busy, named("numpy", 1, 9), named("torch", 2, 9)]))
    for table in (timings(results), first_screen(results).table):
        rows = texts(table)[:3]
        assert [row["time"] for row in rows] == ["1.74 ms", "1.96 ms", "9.00 s"]
        assert all("too busy to tell" in row.values() for row in rows)
    colours = palette([results])
    assert picture(results, colours).rows["8 × 8 product"] == []
    time, _, speed_up = speed_by_size(results, colours).sets["matmul"]
    assert time["data"][0]["marker"]["symbol"] == ["circle-open", "circle"]
    assert [trace["x"] for trace in speed_up["data"]] == [[9], [9]]


def test_a_dtype_that_is_faster_in_one_case_and_slower_in_another_is_said_to_be_both():
    cells = [
        cell("a", time_s, case=case, dtype=dtype)
        for case, times_s in {"matmul:64": (1, 3), "matmul:256": (4, 2)}.items()
        for dtype, time_s in zip(("float32", "float16"), times_s, strict=True)
    ]
    faster, slower = said(run(cells))["Other dtypes"].splitlines()
    assert "matmul:256, a in float16 is 2.0× as fast" in faster
    assert "matmul:64, a in float16 takes 3.0× as long" in slower


def test_each_dtype_is_set_against_float32_with_its_cost():
    times_s = {"float64": 4, "float32": 2, "bfloat16": 0.5}
    sentences = said(run([named("torch", s, dtype=dtype) for dtype, s in times_s.items()]))
    assert sentences["Other dtypes"].splitlines() == [
        "For the 256 × 256 product, PyTorch in bfloat16 is 4.0× as fast as PyTorch in float32, "
        "and keeps 2 digits instead of 7.",
        "For the 256 × 256 product, PyTorch in float64 takes 2.0× as long as PyTorch in float32, "
        "and keeps 16 digits instead of 7.",
    ]


def search(time_s, index_s):
    found = {"agreement": agreement(recall=0.925), "phases": phases([1], index_s=index_s)}
    index = named("faiss", time_s, implementation="ivf", approximate=True, **found)
    results = run([named("numpy", 4), named("faiss", 2), index])
    results.settings.min_recall = 0.9
    return results


def test_an_approximate_search_is_called_so_and_is_advised_only_if_it_beats_exact_search():
    screen = first_screen(search(1, 50))
    assert "use faiss ivf (approximate): it is 4.0× as fast as NumPy" in screen.headline
    assert "finds at least 92.5% of the true neighbours" in screen.headline
    assert "You asked for 90%" in screen.table.note
    assert "use faiss: it is 2.0× as fast" in first_screen(search(1.99, 50)).headline


@pytest.mark.parametrize(("index_s", "quoted"), [(0.009, False), (0.031, False), (50, True)])
def test_a_build_too_short_to_time_once_is_not_quoted(index_s, quoted):
    text = said(search(1, index_s))["Exact or approximate"]
    assert ("pays off after about 13,000 queries" in text) == ("build" in text) == quoted


def test_the_picture_puts_each_dot_on_its_side_in_its_own_shape_and_leaves_a_tie_hollow():
    results = sweep((1, 0.5, 2), (1, 9, 2), (1, 1, 2), (1, 4, 2))
    drawn = picture(results, palette([results]))
    same = next(left for left, text in drawn.ticks.items() if text == "same")
    fast, slowest, tie, slow = (torch for torch, _ in drawn.rows.values())
    assert slowest.left < slow.left < same < fast.left
    assert [dot.sure for dot in (fast, slowest, tie, slow)] == [True, True, False, True]
    assert drawn.legend["PyTorch"].shape != drawn.legend["JAX"].shape


def test_a_large_run_has_a_row_for_each_case():
    results = sweep(*[(2, 1, 2)] * 6)
    results.cells[2] = named("jax", None, 10, status="mismatch")
    first, second, *_ = texts(first_screen(results).table)
    assert list(first.values()) == [
        "10 × 10 product",
        "PyTorch",
        "2.00 s",
        "2.0× faster",
        "wrong answer",
    ]
    assert second["JAX"] == "same speed"


def test_the_share_of_the_best_rate_is_by_device_and_dtype():
    cells = [cell("numpy", 1e-3), cell("torch", 4e-3), cell("torch", 1e-5, device="gpu:0")]
    rows = texts(timings(run([*cells, cell("numpy", 1e-4, dtype="float16")])))
    shares = {row["contender"]: row["of best"] for row in rows}
    assert shares.pop("torch cpu float32") == "25%" and set(shares.values()) == {"100%"}


def test_a_busy_case_has_no_share_of_the_best_rate():
    rows = texts(timings(run([cell("a", 1e-3), cell("a", 1, 512, core_wait=1.0)])))
    assert [row["of best"] for row in rows] == ["100%", ""]


def test_a_cell_shares_no_rank_with_one_that_is_surely_faster():
    cells = run([cell("vague", 1e-3, noise=0.7), cell("a", 1.2e-3), cell("b", 1.45e-3)]).cells
    a, b = cells[1:]
    assert cells[2].versus.verdict == "unsure" and a.rank < b.rank
