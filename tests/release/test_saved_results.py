"""Real runs in format 1 open whole. The files are as the release wrote them: never edit one."""

import csv
import json
import re
from pathlib import Path

import pytest

import harness

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Each file, and something that a view of it must name.
RUNS = {
    "compare": "cosine:128x128",
    "interrupted": "cosine_topk:16x4",
    "pitfalls": "cosine:3x3",
    "audit": "paddle",
}


def stored(name):
    return FIXTURES / f"{name}-format-1.json"


def leaves(value, place=()):
    """Each value by its place. A list also gives its length, and a dict may gain keys."""
    if isinstance(value, dict):
        yield place, dict
        for key, part in value.items():
            yield from leaves(part, (*place, key))
    elif isinstance(value, list):
        yield place, (list, len(value))
        for index, part in enumerate(value):
            yield from leaves(part, (*place, index))
    else:
        yield place, value


@pytest.mark.parametrize("name", RUNS)
def test_every_stored_value_is_loaded(name):
    loaded = harness.load(stored(name)).model_dump(mode="json")
    assert set(leaves(json.loads(stored(name).read_bytes()))) - set(leaves(loaded)) == set()


@pytest.mark.parametrize("name", RUNS)
def test_html(run_harness, tmp_path, name):
    assert run_harness("report", stored(name), out=tmp_path / "page.html").status == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<table" in page and RUNS[name] in page


def test_markdown(run_harness):
    done = run_harness("report", *map(stored, RUNS), "--format", "markdown")
    assert done.status == 0 and "<html" not in done.stdout
    assert [text for text in RUNS.values() if text not in done.stdout] == []


def test_csv(run_harness, tmp_path):
    assert run_harness("report", *map(stored, RUNS), out=tmp_path / "times.csv").status == 0
    with open(tmp_path / "times.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 6 + 16 + 4 + 93 and all(row["run_name"] for row in rows)
    assert rows[0]["id"] == "matmul:64/numpy/cpu/float32/eager/t2"
    assert float(rows[0]["median_s"]) == 9.018150793717867e-06


def test_the_report_is_written_beside_the_results(run_harness, tmp_path):
    (tmp_path / "results.json").write_bytes(stored("pitfalls").read_bytes())
    assert run_harness("report", tmp_path).status == 0
    assert "cosine:3x3" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "options"),
    [("interrupted", "--fail-slower 10%"), ("pitfalls", "--markdown"), ("audit", "")],
)
def test_diff_with_itself(run_harness, name, options):
    done = run_harness("diff", stored(name), stored(name), *options.split())
    assert done.status == 0 and done.stdout


def test_diff_matches_stored_cells_with_those_of_a_new_run(run_harness, run_compare, idle):
    new = run_compare("matmul:64", "--threads", "2", frameworks=[f"numpy={idle}"])
    done = run_harness("diff", stored("compare"), new.out, "--fail-slower", "10%")
    assert done.status == 1  # it has stopped running
    assert re.search(r"\bok\b.*\bunsupported\b", done.stdout)
