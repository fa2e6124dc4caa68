"""The formats that embeddings and search benchmarks come in."""

import gzip
import io
import sys

import numpy as np
import pytest

from harness.data import limits
from harness.data.options import ReadOptions
from harness.data.read import read_matrix

X = np.array([[3, 4, 0], [0, 5, 0.5]], np.float32)


def vecs(rows):
    return b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows)


def word2vec(end):
    return b"2 3\n" + b"".join(
        w.encode() + b" " + r.tobytes() + end for w, r in zip("pé", X, strict=True)
    )


def hdf5():
    import h5py

    with h5py.File(data := io.BytesIO(), "w") as file:
        file.update(train=X, test=2 * X, neighbors=[[0], [1]])
    return data.getvalue()


def workbook(*others):
    import openpyxl

    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [["Our vectors"], [], ["name", "a", "b", "c"], ["p", 3, 4, 0], ["q", 0, 5, 0.5]]:
        book.active.append(row)
    book.create_sheet("empty")
    for name in others:
        book.create_sheet(name).append([1.5, 2])
    book.save(data)
    return data.getvalue()


FILES = {
    "fvecs": lambda: vecs(X),
    "word2vec": lambda: word2vec(b"\n"),
    "word2vec without line ends": lambda: word2vec(b""),
    "hdf5": hdf5,
    "workbook": workbook,
    "libsvm": lambda: b"# two rows\n+1 1:3 2:4\n-1 qid:2 2:5 3:5e-1 # last\n",
    "json lines": lambda: (
        b'{"id": 1, "tags": ["a"], "v": [3, 4, 0]}\n{"id": 2, "v": [0, 5, 0.5]}\n'
    ),
    "json lists": lambda: b"[3, 4, 0]\n[0, 5, 0.5]\n",
    "csv lists": lambda: b'id,v\n1,"[3, 4, 0]"\n2,"[0, 5, 0.5]"\n',
}


@pytest.fixture(autouse=True)
def extras(require):
    require("h5py", "openpyxl", "sklearn")


@pytest.mark.parametrize("form", FILES)
def test_each_gives_the_matrix(rows, form):
    assert rows(FILES[form]()) == rows(gzip.compress(FILES[form]())) == X.tolist()


@pytest.mark.parametrize("form", FILES)
def test_the_limits_hold(refusal, monkeypatch, form):
    monkeypatch.setattr(limits, "MAX_VALUES", 5)
    monkeypatch.setattr(limits, "MAX_SPARSE_SIDE", 2)
    assert "past the limit" in refusal(FILES[form]())


@pytest.mark.parametrize("form", list(FILES)[:5])
def test_a_cut_off_file_is_refused(refusal, form):
    assert "cut off" in refusal(FILES[form]()[:-5])


@pytest.mark.parametrize(
    ("form", "module", "package"),
    [
        ("hdf5", "h5py", "h5py"),
        ("workbook", "openpyxl", "openpyxl"),
        ("libsvm", "sklearn.datasets", "scikit-learn"),
    ],
)
def test_a_missing_reader_names_its_install_line(refusal, monkeypatch, form, module, package):
    content = FILES[form]()
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install {package}" in refusal(content)


@pytest.mark.parametrize("kind", ["<i4", "u1"])
def test_vectors_of_integers(rows, kind):
    assert rows(vecs(np.array([[1, 200, 3], [0, 5, 6]], kind))) == [[1, 200, 3], [0, 5, 6]]


def test_words_sheets_and_queries(read, rows, refusal, tmp_path):
    assert read(word2vec(b"")).row_labels == ["p", "é"]
    assert "--key chooses one of 'Sheet', 'more'" in refusal(workbook("more"))
    assert rows(workbook("more"), key="more") == [[1.5, 2]]
    (file := tmp_path / "ann").write_bytes(hdf5())
    assert read_matrix(file, ReadOptions(), queries=True).values.tolist() == (2 * X).tolist()


def test_a_list_that_was_shortened_for_printing_is_refused(refusal):
    assert refusal('w,v\na,"[0.1 0.2 ... 0.9]"\nb,"[0.3 0.4 ... 0.8]"\n')
