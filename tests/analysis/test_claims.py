"""Every claim of a first screen holds, on many generated runs, for every case that it names."""

import random
import re
from dataclasses import replace

import pytest

from harness.analysis.claims import (
    Alone,
    Busy,
    Choice,
    Tie,
    Unsure,
    Win,
    advise,
    correctness,
    summary,
)
from harness.analysis.contests import contests
from harness.analysis.naming import Names
from harness.analysis.sentences import sentence
from harness.analysis.standings import as_shown
from harness.analysis.wording import times
from harness.model.results import FAILURES
from harness.stats.verdicts import too_busy, versus
from harness.views.charts.speed import speed_by_size
from harness.views.first_screen import first_screen
from harness.views.palette import palette
from harness.views.picture import picture
from harness.views.tables.speed import timings
from tests.views.constructed import agreement, cell, run

LABELS = ["ant", "bee", "cat", "dog"]


def generated(seed):
    """A run with ties, small and large gaps, noise, short cases, failures and busy cases."""
    rng = random.Random(seed)
    labels = LABELS[: rng.randint(1, 4)]
    dtypes = rng.choice([["float32"], ["float32"], ["float64", "float32"]])
    cells = []
    for size in range(1, rng.randint(1, 6) + 1):
        how = {"noise": rng.choice([0, 0.01, 0.05, 0.4]), "count": rng.choice([4] + [12] * 7)}
        disturbed = rng.choice(labels) if rng.random() < 0.12 else None
        for label in labels:
            for dtype in dtypes:
                time_s = rng.choice([1, 1, 1.02, 1.045, 1.1, 1.8, 5])
                odd = rng.choice(
                    [{}] * 20
                    + [{"status": status} for status in ("mismatch", "error", "unsupported")]
                    + [{"agreement": agreement(unchecked="no reference")}]
                )
                if "status" in odd:
                    time_s = None
                wait = float(label == disturbed and time_s is not None)
                fields = {"dtype": dtype, "core_wait": wait, "seed": seed, **how, **odd}
                cells.append(cell(label, time_s, size, **fields))
    return as_shown(run(cells))


@pytest.fixture(scope="module")
def runs():
    return [generated(seed) for seed in range(150)]


def rivals_of(chosen, results):
    """The other timed cells of its case and dtype, found without the code under test."""
    place = chosen.case, chosen.dtype
    timed = [each for each in results.cells if each.status == "ok" and each is not chosen]
    return [each for each in timed if (each.case, each.dtype) == place]


def check(claim, results):
    """Asserts that a claim on one case is borne out by the verdicts on that case."""
    chosen, rivals = claim.cell, rivals_of(claim.cell, results)
    assert chosen.status == "ok"
    assert isinstance(claim, Busy) == too_busy(results.by_case()[chosen.case])
    if isinstance(claim, Alone):
        assert not rivals
    if isinstance(claim, Unsure):
        assert claim.over in rivals and claim.over.median_s >= chosen.median_s
        assert "unsure" in [versus(rival, chosen).verdict for rival in rivals]
    if not isinstance(claim, Choice):
        return
    gaps = {rival.id: versus(rival, chosen) for rival in rivals}
    may_be_as_fast = {name for name, gap in gaps.items() if gap.verdict != "slower"}
    assert {each.id for each in claim.level} == may_be_as_fast
    first = next(each.contender for each in results.cells if each.status == "ok")
    assert claim.is_baseline == (chosen.contender == first)
    if isinstance(claim, Win):
        assert gaps[claim.over.id].verdict == "slower"
        assert claim.factor == pytest.approx(claim.over.median_s / chosen.median_s)
    if isinstance(claim, Tie):
        assert all(gap.low * (1 + claim.within) >= 1 - 1e-12 for gap in gaps.values())
    if claim.is_baseline:
        assert not any(gap.verdict == "faster" and gap.ratio < 1 / 1.05 for gap in gaps.values())
    for baseline in (rival for rival in rivals if rival.contender == first):
        assert gaps[baseline.id].verdict == "slower" and gaps[baseline.id].ratio > 1.05


def test_each_claim_holds_for_its_case(runs):
    seen = set()
    for results in runs:
        for claim in map(advise, contests(results)):
            check(claim, results)
            seen.add((type(claim), getattr(claim, "is_baseline", None)))
    kinds = {(kind, stays) for kind in (Win, Tie) for stays in (True, False)}
    assert seen == kinds | {(Unsure, None), (Alone, None), (Busy, None)}


def test_a_sentence_names_only_the_rivals_of_its_claim(runs):
    for results in runs:
        for claim in map(advise, contests(results)):
            text = sentence(claim, Names.of(results))
            level = re.search(r"[:.] ([\w, ]+) may (be as fast|do as well)", text)
            if level:
                named = set(level[1].replace(",", "").split()) - {"and"}
                assert named == {each.contender for each in claim.level}


def test_pooling_rivals_over_sizes_is_caught():
    """Each size has one rival that is level, and one that is surely 1.8× slower."""
    sizes = {256: {"a": 1, "b": 1.01, "c": 1.8}, 1000: {"a": 1, "b": 1.8, "c": 1.01}}
    results = run([cell(who, s, size) for size in sizes for who, s in sizes[size].items()])
    claims = summary(results).advice
    pooled = {each.contender for claim in claims for each in claim.level}
    assert pooled == {"b", "c"} and "may be as fast" not in first_screen(results).headline
    for claim in claims:
        check(claim, results)
        level = [each for each in rivals_of(claim.cell, results) if each.contender in pooled]
        with pytest.raises(AssertionError):
            check(replace(claim, level=level), results)


def test_the_counts_add_up(runs):
    for results in runs:
        checked = correctness(results)
        lists = [checked.right, checked.unchecked, checked.wrong, checked.failed]
        judged = [each.id for each in results.cells if each.status in {"ok", *FAILURES}]
        assert sorted(each.id for cells in lists for each in cells) == sorted(judged)

        claim = summary(results)
        timed = [each for each in results.cells if each.status == "ok"]
        dtype = "float32" if any(each.dtype == "float32" for each in timed) else "float64"
        total = len({each.case for each in timed if each.dtype == dtype})
        assert len(claim.switches) + len(claim.stays) + len(claim.undecided) == total
        if total > 2 and (claim.switches or claim.stays):
            assert cases_counted(sentence(claim, Names.of(results)), total) == total


def cases_counted(text, total):
    """Adds up the cases that a summary counts or names, as a reader would."""
    text = re.sub(r"The largest gain.*?× as fast as \w+\.", "", text)
    assert {int(count) for count in re.findall(r"(?:of the|all) (\d+) cases", text)} <= {total}
    counts = re.findall(
        r"(?:in|in all|the|the other) (\d+)(?: other)?\b", text.replace("of the", "")
    )
    return sum(map(int, counts)) + text.count("matmul:") + text.count("the other case")


def test_the_sentence_the_picture_the_tables_and_the_chart_have_one_figure(runs):
    checked = 0
    for results in runs:
        wins = [each for each in summary(results).switches if isinstance(each, Win)]
        wins = [win for win in wins if win.over.contender == "ant"]
        if not wins:
            continue
        names, colours = Names.of(results), palette([results])
        dots = [dot for row in picture(results, colours).rows.values() for dot in row]
        tables = first_screen(results).table, timings(results)
        charts = speed_by_size(results, colours).sets.values()
        tips = [tip for each in charts for trace in each[-1]["data"] for tip in trace["hovertext"]]
        for win in wins:
            who, figure = win.cell.contender, times(win.over.median_s / win.cell.median_s)
            assert f"it is {figure} as fast as ant" in sentence(win, names)
            assert f"{who}, {names.place(win.cell)}: {figure} faster" in [d.tooltip for d in dots]
            assert f"{who}, {win.cell.shape[0]}: {figure}" in tips
            for table in tables:
                rows = [row for row in table.rows if row[0].text.split()[0] == win.cell.case]
                assert f"{figure} faster" in [entry.text for row in rows for entry in row]
            checked += 1
    assert checked > 30
