import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cli.viewing import Format, report
from harness.model import storage
from harness.wire.errors import InputError
from tests.views.constructed import cell, run

ROOT = Path(__file__).parents[2]
FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("*-format-*.json"))


def harness(*arguments, flags=()):
    command = [sys.executable, *flags, "-m", "harness", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


@pytest.fixture
def folder(tmp_path):
    storage.save(run([cell("ä", 1e-3), cell("b", 2e-3)]), tmp_path)
    return tmp_path


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_a_real_run_is_redrawn_with_no_framework_or_heavy_library(fixture, tmp_path):
    done = harness("report", fixture, "--out", tmp_path / "a.html", flags=["-X", "importtime"])
    assert done.returncode == 0, done.stderr
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "jinja2" in imported
    assert not imported & {"numpy", "pandas", "scipy", "torch", "tensorflow", "paddle"}
    assert storage.load(fixture).machine.cpu in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_html_goes_beside_the_results(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "old.json").write_bytes((folder / "results.json").read_bytes())
    for given in ([folder], [folder / "old.json"], [folder, folder / "old.json"]):
        report(given)
    pages = {path.name for path in folder.glob("*.html")}
    assert pages == {"report.html", "old.html", "side-by-side.html"}


def test_markdown_is_printed(folder):
    done = harness("report", folder, folder, "--format", "markdown")
    assert "ä: it is 2.0× as fast as b" in done.stdout
    assert "not paired" in done.stdout


def test_the_format_follows_the_files_ending(folder):
    report([folder, folder], out=folder / "new" / "both.CSV")
    with (folder / "new" / "both.CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = [row["run"] + row["contender"] for row in csv.DictReader(file)]
    assert rows == ["1ä", "1b", "2ä", "2b"]


@pytest.mark.parametrize("name", ["results.json", "."])
def test_results_are_never_overwritten(folder, name):
    with pytest.raises(InputError, match="--out"):
        report([folder], out=folder / name)
    assert storage.load(folder).cells


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps({"format": 99}), "upgrade"),
        ('{"format": 1, "ki', "cut off"),
        ('{"format": 1}', "broken"),
    ],
)
def test_a_newer_or_broken_file_gets_one_line(tmp_path, text, cause):
    (tmp_path / "results.json").write_text(text)
    done = harness("report", tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert cause in done.stderr


@pytest.mark.parametrize("damage", [{"median_s": None}, {"samples_s": []}, {"rounds": [0]}])
def test_a_timed_cell_that_lacks_its_times_is_refused(tmp_path, damage):
    results = run([cell("a", 1e-3), cell("b", 2e-3)])
    results.cells[1] = results.cells[1].model_copy(update=damage)
    storage.save(results, tmp_path)
    with pytest.raises(InputError, match=r"broken at cells\.1: an ok cell needs"):
        report([tmp_path])


def test_an_ending_that_names_no_format_is_refused(folder):
    with pytest.raises(InputError, match="--format"):
        report([folder], out=folder / "report.pdf")


def test_a_row_across_machines_does_not_claim_one_machines_threads(tmp_path, capsys):
    runs = [[cell("a", 2, threads=2)], [cell("a", 1, threads=8), cell("b", 1, threads=8)]]
    paths = [tmp_path / "laptop.json", tmp_path / "server.json"]
    for path, cells in zip(paths, runs, strict=True):
        path.write_text(run(cells).model_dump_json())
    report(paths, Format.MARKDOWN)
    row = "| matmul:256 | a | 2.00 s on 2 threads | 1.00 s on 8 threads | 2.0× faster |"
    assert row in capsys.readouterr().out
