"""The names of docs/python.md."""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pydantic
import pytest
import scipy.sparse

import harness

FIXTURES = Path(__file__).parents[1] / "fixtures"
KEYWORDS = """frameworks devices dtypes modes threads data preset seed budget timeout fail_slower
    gpu_memory out save_outputs resume"""
FIELDS = """format kind harness started wall_s complete command machine settings contenders inputs
    pending cells distances ways findings warnings gate"""
CELL_COLUMNS = "contender device status median_s"


def test_the_names():
    assert re.match(r"\d+\.\d+", harness.__version__)
    assert issubclass(harness.InputError, ValueError)
    assert issubclass(harness.Results, pydantic.BaseModel)
    assert set(FIELDS.split()) - set(harness.Results.model_fields) == set()
    assert isinstance(harness.load(path=FIXTURES / "audit-format-1.json"), harness.Results)


def test_compare_keeps_its_keywords():
    inspect.signature(harness.compare).bind("matmul", "gram", **dict.fromkeys(KEYWORDS.split()))


def test_compare_takes_lists_and_returns_results(tmp_path, capfd):
    options = {"devices": ["cpu"], "dtypes": ["float32", "float64"], "modes": "eager"}
    options |= {"threads": 1, "seed": 3, "budget": 0.01, "timeout": 60, "gpu_memory": "2GB"}
    results = harness.compare(
        "gram:4", "matmul:4", frameworks=["numpy"], save_outputs=True, out=tmp_path, **options
    )
    assert capfd.readouterr() == ("", "")
    assert (results.exit_status, results.settings.seed) == (0, 3)
    assert {case: [cell.dtype for cell in cells] for case, cells in results.by_case().items()} == {
        "gram:4": ["float32", "float64"],
        "matmul:4": ["float32", "float64"],
    }
    assert "matmul:4" in str(results) and "<table" in results._repr_html_()
    assert (tmp_path / results.cells[0].output).is_file() and (tmp_path / "report.html").is_file()
    assert harness.load(str(tmp_path)).cells == results.cells


@pytest.mark.parametrize(
    "data",
    [
        [np.ones((2, 3)), scipy.sparse.csr_array(np.ones((3, 4)))],
        [[[1, 2, 3], [4, 5, 6]], pd.DataFrame(np.full((3, 4), 0.5))],
    ],
    ids=["arrays", "rows and a frame"],
)
def test_data_in_each_form(idle, tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    results = harness.compare("matmul", data=data, frameworks=str(idle), devices="cpu")
    assert [each.shape for each in results.inputs] == [[2, 3], [3, 4]]
    assert (results.exit_status, list(tmp_path.iterdir())) == (1, [])


def test_reading_options_are_keywords(idle, tmp_path):
    (tmp_path / "data").write_text("a;b;c\n1;1;2,5\n1;1;1\n2;2;3\n2;3;4\n")
    reading = {"layout": "ratings", "transpose": True, "encoding": "utf-8", "separator": ";"}
    reading |= {"decimal": ",", "header": 1, "labels": None, "missing": "zero", "key": None}
    options = {"frameworks": str(idle), "devices": "cpu", "duplicates": "sum", **reading}
    assert harness.compare("gram", data=tmp_path / "data", **options).inputs[0].shape == [3, 2]


def test_bad_input_raises_input_error(tmp_path):
    with pytest.raises(harness.InputError):
        harness.compare("no_such_workload")
    with pytest.raises(harness.InputError):
        harness.load(tmp_path / "absent.json")


def test_ctrl_c_carries_the_results(interrupt, tmp_path):
    script = """if True:
        import harness, pathlib
        try:
            harness.compare("gram:4", "matmul:4", frameworks="held.py", devices="cpu", budget=0.01)
        except KeyboardInterrupt as stop:
            pathlib.Path("kept.json").write_bytes(stop.results.model_dump_json().encode())
        """
    assert interrupt("-c", script) == 0
    kept = json.loads((tmp_path / "kept.json").read_bytes())
    assert (kept["cells"][0]["status"], kept["pending"]) == ("ok", ["matmul:4"])


@pytest.mark.parametrize(
    ("name", "rows", "columns", "status"),
    [
        ("compare", 6, CELL_COLUMNS, 0),
        ("interrupted", 16, CELL_COLUMNS, 1),
        ("pitfalls", 4, f"{CELL_COLUMNS} projected_s", 0),
        ("audit", 93, "contender device", 0),
    ],
    ids=["compare", "interrupted", "pitfalls", "audit"],
)
def test_the_data_frame_and_the_exit_status(name, rows, columns, status):
    results = harness.load(FIXTURES / f"{name}-format-1.json")
    frame = results.to_dataframe()
    assert set(columns.split()) - set(frame.columns) == set()
    assert (len(frame), results.exit_status) == (rows, status)
