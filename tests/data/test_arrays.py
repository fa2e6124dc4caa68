import dataclasses

import numpy as np
import pytest
from scipy import sparse

from harness.data.options import ReadOptions
from harness.data.read import from_array, read_matrix
from harness.wire.errors import InputError

X = np.array([[1.0, 2, 3], [4, 5, -70_000]])


def take(array, **options):
    return from_array(array, "x", ReadOptions(**options))


@pytest.mark.parametrize("array", [np.asfortranarray(X), X.astype(">f8"), X[::-1].copy()[::-1]])
def test_layout_in_memory_does_not_matter(array):
    matrix = take(array)
    np.testing.assert_array_equal(matrix.values, X, strict=True)
    assert matrix.values.flags.c_contiguous
    assert matrix.sha256 == take(X).sha256 != take(X.reshape(3, 2)).sha256


@pytest.mark.parametrize(
    ("given", "kept"), [("f2", "f2"), ("f4", "f4"), ("?", "f4"), ("i2", "f4"), ("i4", "f8")]
)
def test_types_are_neither_rounded_nor_widened(given, kept):
    assert take(np.ones((2, 2), given)).values.dtype == kept


def test_a_1d_array_is_one_row():
    assert take(np.arange(3)).values.tolist() == [[0, 1, 2]]
    assert take(np.arange(3), transpose=True).values.tolist() == [[0], [1], [2]]


def test_triples_are_ratings_only_on_request():
    triples = np.array([[7, 10, 3], [9, 2, 4]])
    assert take(triples).values.tolist() == triples.tolist()
    assert take(triples, layout="ratings").values.toarray().tolist() == [[0, 3], [4, 0]]


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_nan_is_named_and_the_callers_array_left_alone(convert):
    array = convert(np.array([[0, 1], [np.nan, 2]]))
    with pytest.raises(InputError, match="x: row 2, column 1 is nan; --missing"):
        take(array)
    assert take(array, missing="zero").values.sum() == 3
    assert np.isnan(array.sum())


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((2, 2, 2)), "3 dimensions"),
        (np.ones((0, 3)), "no values"),
        (np.ones((2, 2), complex), "not real numbers"),
        (np.array([["1"]]), "not real numbers"),
        (np.ma.masked_equal(X, 5), "row 2, column 2"),
        ([[1], [2, 3]], "not a matrix"),
    ],
)
def test_what_is_no_matrix_is_refused(array, cause):
    with pytest.raises(InputError, match=cause):
        take(array)


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_a_value_too_large_for_the_dtype(convert):
    matrix = take(convert(X))
    matrix.require_fits("just enough", 70_000)
    with pytest.raises(InputError, match=r"-70000 at row 2, column 3 .* float16.*--dtypes"):
        matrix.require_fits("float16", 65504)


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), ("", "folder")])
def test_a_path_that_is_no_file(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        read_matrix(tmp_path / name, ReadOptions())


@pytest.mark.parametrize(
    "name",
    [
        f.name
        for f in dataclasses.fields(ReadOptions)
        if f.name not in ("transpose", "key", "ignore")
    ],
)
def test_a_bad_option_is_named(name):
    with pytest.raises(InputError, match=f"--{name}"):
        ReadOptions(**{name: "nonsense"})
