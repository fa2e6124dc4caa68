import gzip
import io
import pickle
import random
import tracemalloc
import zipfile

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.io
from scipy import sparse

from harness.data import limits
from harness.wire.errors import InputError

X = np.array([[3, 4, 0], [0, 5, 0.5]], np.float32)
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def saved(save, *args, **kwargs):
    file = io.BytesIO()
    save(file, *args, **kwargs)
    return file.getvalue()


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def npy_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header)


FILES = {
    "npy": saved(np.save, X),
    "npy, Fortran and big-endian": saved(np.save, np.asfortranarray(X.astype(">f4"))),
    "npy.gz": gzip.compress(saved(np.save, X)),
    "npz": saved(np.savez_compressed, x=X),
    "safetensors": safetensors.numpy.save({"x": X}),
    "bfloat16": safetensors.numpy.save({"x": X.astype(ml_dtypes.bfloat16)}),
    "parquet": pd.DataFrame(X, ["p", "q"], list("abc")).to_parquet(),
    "parquet of vectors": pd.DataFrame({"word": ["p", "q"], "vector": list(X)}).to_parquet(),
    **{
        f"sparse {form}": saved(sparse.save_npz, sparse.csr_array(X).asformat(form))
        for form in ("csr", "csc", "coo", "bsr", "dia")
    },
}


@pytest.mark.parametrize("form", FILES)
def test_binary_files_keep_values_type_and_sparsity(read, rows, form):
    matrix = read(FILES[form])
    assert rows(FILES[form]) == X.tolist()
    assert matrix.values.dtype == np.dtype(np.float32)
    assert isinstance(matrix.values, sparse.csr_array if "sparse" in form else np.ndarray)
    assert matrix.row_labels == (["p", "q"] if "parquet" in form else None)


@pytest.mark.parametrize("form", FILES)
def test_a_cut_off_file_is_refused(refusal, form):
    assert "cut off" in refusal(FILES[form][:-5])


@pytest.mark.parametrize("form", [*FILES, "text", "market"])
def test_damage_never_crashes(read, form):
    texts = {"text": b'n,a,b\n"x",1.5,2\ny,3,4\n', "market": f"{BANNER}2 2 1\n1 2 3\n".encode()}
    rng, refused = random.Random(0), 0
    for _ in range(40):
        data = bytearray({**FILES, **texts}[form])
        data[rng.randrange(len(data))] = rng.choice(b'\0\xff\n ,"9-')
        try:
            assert read(bytes(data)).values.ndim == 2
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize("index", [[], ["u", "i"]])
def test_parquet_ratings(rows, index):
    frame = pd.DataFrame({"u": [10, 9, 9], "i": [1, 1, 5], "r": [2.5, 3, 4]})
    assert rows((frame.set_index(index) if index else frame).to_parquet()) == [[3, 4], [2.5, 0]]


@pytest.mark.parametrize(
    "content", [saved(np.savez, a=X, b=2 * X), safetensors.numpy.save({"a": X, "b": 2 * X})]
)
def test_key_chooses_among_arrays(refusal, rows, content):
    assert "--key chooses one of 'a', 'b'" in refusal(content)
    assert "no array 'c'" in refusal(content, key="c")
    assert rows(content, key="b") == (2 * X).tolist()


@pytest.mark.parametrize("convert", [np.asarray, sparse.coo_array])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
def test_matrix_market(read, rows, convert, symmetry):
    a = np.array([[1, 2, 0], [0, 4.5, 5], [7, 0, 0]])
    a = {"general": a[:2], "symmetric": a + a.T, "skew-symmetric": a - a.T}[symmetry]
    content = saved(scipy.io.mmwrite, convert(a), symmetry=symmetry)
    assert rows(content) == rows(content.lower()) == rows(content.upper()) == a.tolist()
    assert sparse.issparse(read(content).values) == (convert is sparse.coo_array)


def test_matrix_market_without_values(rows):
    assert rows(BANNER.replace("real", "pattern") + "1 2 1\n1 2\n") == [[0, 1]]
    assert rows(BANNER + "1 2 0\n") == [[0, 0]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        ("\n<!DOCTYPE html><p>1,2,3", "HTML page"),
        ("version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS pointer"),
        ("[[1, 2], [3, 4]]", "JSON"),
        (bytes(range(256)), "binary"),
        (pickle.dumps(X), "pickle"),
        (saved(np.save, X.astype(object)), "pickle"),
        (saved(np.savez, X.astype(object)), "pickle"),
        (zipped("model/data.pkl", "x"), "pickle"),
        (zipped("[Content_Types].xml", "x"), "workbook"),
        (
            saved(np.savez, format="csr", shape=[1, 2], data=[1], indices=[7], indptr=[0, 1]),
            "damaged",
        ),
        (BANNER + "2 2 2\n1 1 3\n", "declares 2 entries and holds 1"),
        (BANNER + "2 2 1\n3 1 3\n", "Line 3: Row index out of bounds"),
        (BANNER + "2 2 1\n1 1 3x\n", "line 3, '1 1 3x'"),
        (BANNER + "2 2 2\n1 1 3\n1 1 4\n", "--duplicates"),
        (BANNER.replace("real", "complex") + "1 1 1\n1 1 3 4\n", "real numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_what_is_not_data_is_named(refusal, content, cause):
    assert cause in refusal(content)


@pytest.mark.parametrize(
    "content",
    [
        npy_header((10**6, 10**6)),
        zipped("x.npy", npy_header((10**6, 10**6))),
        saved(np.savez, format="coo", shape=[10**10, 1], data=[1], row=[0], col=[0]),
        BANNER + "9000000000 1 1\n1 1 1\n",
        BANNER.replace("coordinate", "array") + "900000 900000\n1\n",
        "9000000000 2\na 1.5 2\n",
        gzip.compress(bytes(2**20)) * 400,
        "1," * 300_000,
    ],
    ids=["npy", "npz", "sparse", "coordinate", "array", "vectors", "gzip", "wide"],
)
def test_sizes_past_a_limit_take_no_memory(refusal, content):
    tracemalloc.start()
    try:
        assert "past the limit" in refusal(content)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_unpacked_size_counts_for_a_zip(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    assert "past the limit" in refusal(saved(np.savez_compressed, np.zeros(10_000)))
