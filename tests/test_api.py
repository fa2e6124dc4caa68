import inspect
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import harness
from harness.cli.measuring import compare as command
from harness.planning.options import READ_OPTION_NAMES

ROOT = Path(__file__).parent.parent
QUICK = {"frameworks": "numpy", "devices": "cpu", "budget": 0.02}
ROWS = [[3, 4, 0], [0, 5, 0]]


def test_it_takes_every_option_of_the_command():
    ours = inspect.signature(harness.compare).parameters.keys() - {
        "reading",
        "args",
        "inputs",
        "shapes",
        "kwargs",
    }
    assert (
        ours | set(READ_OPTION_NAMES) | {"verbose"} == inspect.signature(command).parameters.keys()
    )


def as_ratings(rows):
    entries = sparse.coo_matrix(rows)
    return pd.DataFrame({"userId": entries.row, "movieId": entries.col, "rating": entries.data})


def as_embeddings(rows):
    return pd.DataFrame({"text": ["one", "two"], "embedding": rows})


@pytest.mark.parametrize(
    "form", [np.array, list, pd.DataFrame, sparse.coo_matrix, as_ratings, as_embeddings]
)
def test_a_matrix_as_data(form, tmp_path):
    results = harness.compare("cosine", data=form(ROWS), save_outputs=True, out=tmp_path, **QUICK)
    got = np.load(tmp_path / results.cells[0].output)
    np.testing.assert_allclose(got, [[1, 0.8], [0.8, 1]], rtol=1e-6)
    assert harness.load(tmp_path) == results


def test_an_array_beside_a_file_and_the_array_is_left_alone(tmp_path):
    a = np.array([[1.0, np.nan], [2.0, 3.0]])
    np.save(tmp_path / "b.npy", np.eye(2))
    kept = {"save_outputs": True, "out": tmp_path / "out"}
    data = [a, tmp_path / "b.npy"]
    results = harness.compare("matmul", data=data, missing="zero", transpose=True, **kept, **QUICK)
    assert np.load(tmp_path / "out" / results.cells[0].output).tolist() == [[1, 2], [0, 3]]
    assert [each.name for each in results.inputs] == ["array 1", "b.npy"]
    assert np.isnan(a[0, 1])


def test_from_two_threads_with_a_frame_and_a_table(plugin, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    wrong = plugin("wrong", "def matmul(self, a, b): return a @ b + 1")
    options = QUICK | {"frameworks": ["b=numpy", wrong]}
    with ThreadPoolExecutor() as pool:
        small, large = pool.map(lambda n: harness.compare(f"matmul:{n}", **options), (8, 16))
    assert (small.exit_status, large.cells[0].shape) == (1, [16, 16, 16])
    frame = small.to_dataframe().set_index("contender")
    assert frame.status.to_dict() == {"b": "ok", "wrong": "mismatch"}
    assert frame.median_s["b"] == small.cells[0].median_s and np.isnan(frame.median_s["wrong"])
    assert "<table" in small._repr_html_() and "mismatch" in small._repr_html_()
    assert not list(tmp_path.iterdir()) and capfd.readouterr() == ("", "")


def test_a_script_needs_no_guard_and_imports_no_framework(require, tmp_path):
    require("torch")
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, harness\n"
        "print('numpy' in sys.modules)\n"
        "results = harness.compare('matmul:8', frameworks='torch', devices='cpu', budget=0.02)\n"
        "print(results.cells[0].status, 'torch' in sys.modules)\n"
    )
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    assert subprocess.check_output([sys.executable, script], env=env, text=True).split() == [
        "False",
        "ok",
        "False",
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dtype": "float32"}, "there is no option dtype"),
        ({"save_outputs": True}, "save_outputs needs out"),
        ({"resume": True}, "needs --out"),
        ({"data": np.ones((2, 2, 2))}, "array 1: has 3 dimensions"),
        ({"data": [[1, 2], [3]]}, "array 1: is not a matrix"),
        ({"data": []}, "array 1: holds no values"),
        ({"data": np.array([["a"]])}, "not real numbers"),
    ],
)
def test_bad_options_raise(options, words):
    with pytest.raises(harness.InputError, match=words):
        harness.compare("cosine", **QUICK | options)


def test_options_may_be_numpy_numbers():
    settings = harness.compare(
        "matmul:8", seed=np.int64(3), threads=np.array([1]), **QUICK
    ).settings
    assert (settings.seed, settings.threads) == (3, [1])


def test_an_array_in_place_of_a_case_is_pointed_to_data():
    with pytest.raises(harness.InputError, match="goes in data="):
        harness.compare("cosine", np.eye(2))


def test_the_manual_lists_the_public_names():
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [name for name in harness.__all__ if f"`harness.{name}" not in manual] == []


def test_printed_results_are_the_terminals_table():
    text = str(harness.compare("matmul:8", **QUICK))
    assert "At a glance" in text and "samples_s" not in text and "\x1b" not in text
