"""--data through the real command. tests/data has the reader's own tests."""

import hashlib
import json
import shlex

import numpy as np
import pytest
from scipy import sparse

RATINGS = "9,25,5\n7,10,3\n7,25,4\n9,31,0\n"  # rows (3, 4, 0) and (0, 5, 0)


@pytest.fixture
def ratings(tmp_path):
    file = tmp_path / "ratings.csv"
    file.write_text(RATINGS)
    return file


@pytest.fixture
def data(tmp_path):
    """The --data options for these arrays, as a.npy and b.npy."""

    def save(*arrays):
        for name, array in zip("ab", arrays, strict=False):
            is_sparse = sparse.issparse(array)
            file = tmp_path / f"{name}.{'npz' if is_sparse else 'npy'}"
            (sparse.save_npz if is_sparse else np.save)(file, array)
            yield from ("--data", file)

    return save


def output(finished):
    assert finished.status == 0, finished.stdout + finished.stderr
    return np.load(finished.out / finished.cells[0]["output"])


def labels(finished):
    return json.loads((finished.out / "outputs" / "row_labels.json").read_bytes())


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("cosine", [[1, 0.8], [0.8, 1]]),
        ("gram", [[25, 20], [20, 25]]),
        ("cosine_topk", [[0, 1], [1, 0]]),
    ],
)
def test_ratings(run_compare, ratings, case, expected):
    finished = run_compare(case, "--data", ratings, "--save-outputs")
    np.testing.assert_allclose(output(finished), expected, rtol=1e-6)
    assert labels(finished) == ["7", "9"]
    assert "ratings.csv: 4 ratings: 2 rows × 3 columns" in finished.stdout
    (file,) = finished.results["inputs"]
    digest = hashlib.sha256(ratings.read_bytes()).hexdigest()
    assert (file["name"], file["shape"], file["sha256"]) == ("ratings.csv", [2, 3], digest)


def test_transpose_compares_items(run_compare, ratings):
    finished = run_compare("cosine", "--data", ratings, "--transpose", "--save-outputs")
    near = 4 / 41**0.5
    np.testing.assert_allclose(output(finished), [[1, near, 0], [near, 1, 0], [0, 0, 0]], rtol=1e-6)
    assert labels(finished) == ["10", "25", "31"]


def test_ignore_leaves_out_a_column(run_compare, tmp_path):
    file = tmp_path / "table.csv"
    file.write_text("height,noise,width\n3.0,9.5,4.0\n0.0,8.5,5.0\n")
    finished = run_compare("gram", "--data", file, "--ignore", "noise", "--save-outputs")
    assert output(finished).tolist() == [[25, 20], [20, 25]]
    assert "ignored: noise" in finished.stdout


def test_two_operands_in_each_dtype(run_compare, data):
    a, b = np.arange(6).reshape(2, 3), np.asfortranarray(np.arange(12).reshape(3, 4), ">f8")
    dtypes = ("--dtypes", "float16,float32,float64")
    finished = run_compare("matmul", *data(a, b), *dtypes, "--save-outputs")
    assert output(finished).tolist() == (a @ b).tolist()
    assert [(c["shape"], c["status"]) for c in finished.cells] == [([2, 3, 4], "ok")] * 3


def test_a_sparse_file_too_large_to_be_dense_still_runs(run_compare, data):
    n = 1_000_000
    s = sparse.csr_array(([2.0, 3.0], ([0, n - 1], [n - 1, 5])), shape=(n, n))
    finished = run_compare("sparse_matmul", *data(s, np.arange(n)[:, None]), "--save-outputs")
    assert output(finished)[[0, 1, n - 1], 0].tolist() == [2 * (n - 1), 0, 15]
    assert finished.cell(mode="dense")["status"] == "skipped"
    too_large = run_compare("cosine", *data(s))
    assert too_large.cells[0]["status"] == "skipped"
    assert "cosine_topk" in too_large.cells[0]["reason"]


def test_the_command_in_a_mismatch_repeats_it(run_compare, run_harness, plugin, data):
    wrong = plugin("wrong", "def sparse_matmul(self, s, b): return s @ b + 1")
    operands = data(sparse.eye_array(4, format="csr"), np.ones((4, 2)))
    reason = run_compare("sparse_matmul", *operands, frameworks=[wrong]).cells[0]["reason"]
    again = run_harness(*shlex.split(reason.partition("Reproduce with: python -m harness")[2]))
    assert again.status == 1 and "Wrong answer" in again.stdout


def test_results_hold_none_of_the_contents(run_compare, tmp_path):
    file = tmp_path / "people.csv"
    file.write_text("id,salary,debt\nsecret-ann,7654321,0\nsecret-bob,0,1234567\nsecret-cy,1,0\n")
    (tmp_path / "eye.csv").write_text("1.0,0.0\n0.0,1.0\n")
    operands = ("--data", file, "--data", tmp_path / "eye.csv", "--layout", "dense")
    finished = run_compare("matmul", *operands, frameworks=["numpy", "b=numpy"])
    assert finished.status == 0
    for written in finished.out.iterdir():
        text = written.read_text(encoding="utf-8")
        assert not [word for word in ("secret-", "salary", "7654321.", "1234567.") if word in text]


@pytest.mark.parametrize(
    ("arguments", "arrays", "words"),
    [
        (["matmul"], [np.ones((2, 3))] * 2, "a.npy is 2×3 and b.npy is 2×3"),
        (["gram", "--dtypes", "float16"], [[[1, 7e4]]], "70000 at row 1, column 2 is too large"),
        (["cosine", "--transpose"], [], "--transpose says how to read --data"),
        (["cosine", "--data", "absent.csv"], [], "absent.csv"),
    ],
)
def test_refusals(run_compare, data, arguments, arrays, words):
    finished = run_compare(*arguments, *data(*arrays))
    (line,) = finished.stderr.splitlines()
    assert finished.status == 2 and words in line
    assert not finished.out.exists()


def test_a_product_that_overflows_is_not_a_wrong_answer(run_compare, data):
    finished = run_compare("gram", *data([[300.0, 400.0]]), "--dtypes", "float16,float32")
    assert [cell["status"] for cell in finished.cells] == ["unsupported", "ok"]
    assert "overflows float16" in finished.cells[0]["reason"]


def test_resume_refuses_a_changed_file(run_compare, ratings):
    first = run_compare("cosine", "--data", ratings)
    ratings.write_text(RATINGS.replace("5\n", "1\n"))
    again = run_compare("--resume", out=first.out)
    assert again.status == 2 and "the hash of input 1 (ratings.csv) changed" in again.stderr
