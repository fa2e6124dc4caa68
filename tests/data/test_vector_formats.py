"""The formats that embeddings and search benchmarks come in."""

import gzip
import io
import json
import sys

import numpy as np
import pytest
from scipy import sparse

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


def sparse_group(matrix, name="matrix", attributes=None, **datasets):
    """Return an HDF5 file with a CSR or CSC matrix as a group, and other datasets by path."""
    import h5py

    with h5py.File(data := io.BytesIO(), "w") as file:
        group = file.require_group(name)
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)
        group.attrs.update(attributes or {})
        file.update(datasets)
    return data.getvalue()


SQUARE = np.array([[0, 2, 0], [0, 0, 3], [4, 5, 0]])


@pytest.mark.parametrize("dense", [X, X.T, SQUARE])
def test_a_sparse_group_as_10x_genomics_stores_it(read, dense):
    others = {"matrix/shape": dense.shape, "matrix/barcodes": [b"AC"], "matrix/features/id": [b"g"]}
    values = read(sparse_group(sparse.csc_array(dense), **others)).values
    assert isinstance(values, sparse.csr_array)
    assert values.toarray().tolist() == dense.tolist()


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_a_sparse_group_as_anndata_stores_it(rows, form):
    attributes = {"encoding-type": f"{form}_matrix", "shape": (3, 4)}
    others = {"obs/_index": [b"a"], "var/_index": [b"g"], "obsm/X_pca": X}
    dense = np.hstack([SQUARE, np.zeros((3, 1))])
    content = sparse_group(sparse.csr_array(dense).asformat(form), "X", attributes, **others)
    assert rows(content) == dense.tolist()
    assert rows(content, key="obsm/X_pca") == X.tolist()


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_a_sparse_group_that_does_not_say_its_format(rows, refusal, form):
    oblong = sparse_group(sparse.csr_array(X).asformat(form), "/", {"shape": X.shape})
    assert rows(oblong) == X.tolist()
    square = sparse_group(sparse.csr_array(SQUARE).asformat(form), attributes={"shape": (3, 3)})
    assert f"--key matrix:{form}" in refusal(square)
    assert rows(square, key=f"matrix:{form}") == SQUARE.tolist()


def test_the_parts_of_a_sparse_group_are_not_offered(refusal):
    content = sparse_group(sparse.csr_array(X), attributes={"shape": X.shape}, other=X)
    assert refusal(content).endswith("--key chooses one of 'matrix', 'other'")
    assert "has no array" in refusal(content, key="matrix/data")


@pytest.mark.parametrize(("shape", "cause"), [((2, 2), "damaged"), ((2, 10**9), "past the limit")])
def test_a_sparse_group_with_a_wrong_shape(refusal, shape, cause):
    attributes = {"encoding-type": "csr_matrix", "shape": shape}
    assert cause in refusal(sparse_group(sparse.csr_array(X), attributes=attributes))


def sheet(cells, styled=()):
    """Return a workbook with values, and with cells that have only a style, by address."""
    import openpyxl

    book, data = openpyxl.Workbook(), io.BytesIO()
    for address, value in cells.items():
        book.active[address] = value
    for address in styled:
        book.active[address].number_format = "0.0"
    book.save(data)
    return data.getvalue()


def test_a_far_cell_of_a_workbook_builds_no_table(rows, refusal):
    cells = {"A1": 1.5, "B1": 2, "A2": 3, "B2": 4}
    assert "15,000 rows × 16,384 columns are past" in refusal(sheet(cells | {"XFD15000": 1}))
    assert rows(sheet(cells, styled=["XFD15000"])) == [[1.5, 2], [3, 4]]


def test_json_lines_are_measured_before_they_are_parsed(refusal):
    own_keys = "".join(f'{{"k{n}": 1}}\n' for n in range(5000))
    assert "5,000 rows × 5,000 columns are past the limit" in refusal(own_keys)
    wide = json.dumps({f"k{n}": 1 for n in range(limits.MAX_TEXT_COLUMNS + 1)})
    assert "limit of 200,000 columns" in refusal(wide)


def test_json_inside_a_string_adds_no_columns(rows, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_COLUMNS", 2)
    lines = [json.dumps({"text": json.dumps({f"k{n}": n}), "v": [n, 0.5]}) for n in range(3)]
    assert rows("\n".join(lines)) == [[0, 0.5], [1, 0.5], [2, 0.5]]


def test_short_rows_are_not_padded_without_limit(refusal, monkeypatch):
    monkeypatch.setattr(limits, "CELL_ALLOWANCE", 0)
    monkeypatch.setattr(limits, "MAX_CELLS_PER_VALUE", 2)
    assert "past the limit" in refusal(("1.5,2" + "," * 50 + "\n") * 100 + "1.5,2\n" * 1000)


def test_a_huge_libsvm_index_names_the_limit(refusal):
    assert "past the limit" in refusal("1 1:2 9000000000:1\n")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_in_json_lines_is_a_missing_value(read, refusal, value):
    text = "\n".join(json.dumps({"word": 'a "NaN"', "x": x, "y": 2}) for x in (1.5, value))
    assert "row 2, column 2 is empty; --missing" in refusal(text)
    matrix = read(text, missing="zero")
    assert (matrix.row_labels[0], matrix.values.tolist()) == ('a "NaN"', [[1.5, 2], [0, 2]])
