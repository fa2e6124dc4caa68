from harness.analysis.answer import answer
from harness.views.palette import palette
from harness.views.picture import picture
from harness.views.tables.speed import timings
from tests.views.constructed import agreement, cell, run


def said(*cells):
    return {each.topic: each.text for each in answer(run(cells))}


def sweep():
    cells = []
    for size, base, ratio in [
        (16, 1e-6, 0.5),
        (64, 1e-5, 9),
        (256, 1e-3, 1),
        (900, 0.01, 3),
        (2000, 0.1, 4),
    ]:
        cells.append(cell("numpy", base, size, host_peak_bytes=10 * size**2))
        cells.append(cell("paddle", base * ratio, size, host_peak_bytes=20 * size**2))
    return cells


def test_a_contenders_line_has_its_wins_its_losses_and_its_memory():
    first = answer(run(sweep()))[0]
    assert first.topic == "paddle against numpy"
    assert first.text == (
        "Faster by 2.00× at matmul:16. Slower in 3 of 5 cases: by up to 9.00× at matmul:64, and by "
        "4.00× at matmul:2000, the heaviest of them. Not told apart at matmul:256. "
        "Memory at matmul:2000: 80.0 MB against 40.0 MB."
    )


def test_the_picture_puts_each_dot_on_its_side_and_leaves_a_tie_hollow():
    results = run(sweep())
    drawn = picture(results, palette([results]))
    same = next(left for left, text in drawn.ticks.items() if text == "same")
    dots = {case: dot for case, (dot,) in drawn.rows.items()}
    assert dots["matmul:64"].left < dots["matmul:2000"].left < same < dots["matmul:16"].left
    assert [case for case, dot in dots.items() if not dot.sure] == ["matmul:256"]


def test_wrong_answers_and_busy_cases_win_nothing():
    found = said(
        cell("numpy", 1e-3, 64),
        cell("torch", None, 64, status="mismatch", reason="off by one"),
        cell("numpy", 9e-3, 128, core_wait=1.0),
        cell("torch", 1e-3, 128),
    )
    assert found["torch against numpy"] == "Wrong in 1 case."


def test_one_frameworks_functions_are_set_against_the_first():
    slow, quick = (
        cell("torch", 3e-3, implementation="manual"),
        cell("torch", 1e-3, implementation="fused"),
    )
    assert said(slow, quick)["fused against manual"] == "Faster by 3.00× at matmul:256."


def test_the_share_of_the_best_rate_is_by_device_and_dtype():
    cells = [cell("numpy", 1e-3), cell("torch", 4e-3), cell("torch", 1e-5, device="gpu:0")]
    times = timings(run([*cells, cell("numpy", 1e-4, dtype="float16")]))
    shares = {row[2].text: row[times.columns.index("of best")].text for row in times.rows}
    assert shares.pop("torch cpu float32") == "25%" and set(shares.values()) == {"100%"}


def test_a_cell_shares_no_rank_with_one_that_is_surely_faster():
    cells = run([cell("vague", 1e-3, noise=0.7), cell("a", 1.2e-3), cell("b", 1.45e-3)]).cells
    a, b = cells[1:]
    assert cells[2].versus.verdict == "unsure" and a.rank < b.rank


def test_a_line_counts_the_cases_that_the_baseline_lacks():
    cells = [cell(who, s, size) for size in (1, 2, 3) for who, s in (("a", 2), ("b", 1), ("c", 4))]
    cells += [cell("a", None, 4, status="out_of_memory"), cell("c", 1, 4)]
    found = said(*cells, cell("b", None, 4, status="mismatch"))
    assert found["b against a"].startswith("Faster in 3 of 4 cases")
    assert found["b against a"].endswith("Wrong in 1 case.")
    assert found["c against a"].endswith("Runs at matmul:4, where a has no time.")


def test_a_wide_gap_that_is_unsure_does_not_read_as_a_tie():
    found = said(cell("a", 1, count=5), cell("b", 3, count=5))
    assert found["b against a"] == "Perhaps slower by 3.00× at matmul:256."


def test_an_approximate_search_has_a_line_of_its_own_with_its_recall():
    index = {"implementation": "ivf", "approximate": True, "agreement": agreement(recall=0.925)}
    found = said(cell("numpy", 4), cell("faiss", 1, **index), cell("faiss", 8))
    assert found["faiss against numpy"].startswith("Slower by 2.00×")
    assert found["faiss (approximate) against numpy"] == (
        "Faster by 4.00× at matmul:256 (ivf, 92.5% recall)."
    )


def test_a_busy_case_has_no_share_of_the_best_rate():
    times = timings(run([cell("a", 1e-3), cell("a", 1, 512, core_wait=1.0)]))
    assert [row[times.columns.index("of best")].text for row in times.rows] == ["100%", ""]


def test_a_wide_bound_is_a_factor():
    text = said(cell("a", 1, noise=0.9), cell("b", 1.1, noise=0.9))["matmul"]
    assert "× as slow as the fastest" in text and "%" not in text
