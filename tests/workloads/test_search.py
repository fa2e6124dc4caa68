"""Held-out queries, approximate indexes, and contenders that are right at the user's scale."""

import os
import subprocess
import sys

import numpy as np
import pytest

import harness
from harness.views import html
from harness.views.tables.glance import at_a_glance
from tests.workloads.conftest import PLUGIN

RNG = np.random.default_rng(0)
CENTRES = RNG.normal(size=(40, 24))
CORPUS, QUERIES = (
    (CENTRES[RNG.integers(0, 40, n)] + RNG.normal(size=(n, 24))).astype("f4") for n in (2000, 200)
)
QUICK = {"devices": "cpu", "threads": 1, "budget": 0.05}


def search(*cases, **options):
    return harness.compare(*cases, **{"data": CORPUS, "queries": QUERIES, **QUICK, **options})


def true_recall(found, queries):
    unit = CORPUS / np.linalg.norm(CORPUS, axis=1, keepdims=True)
    truth = np.argsort(-(queries @ unit.T), axis=1)[:, :10]
    return np.mean([np.isin(a, b) for a, b in zip(found, truth, strict=True)])


def test_batch_and_single_queries_come_from_one_run(require, tmp_path):
    require("faiss", "sklearn", "torch")
    cases, everyone = ("cosine_topk", "cosine_topk:queries=1"), "numpy,torch,faiss,sklearn"
    results = search(*cases, frameworks=everyone, min_recall=0.95, out=tmp_path, save_outputs=True)
    assert [cell.status for cell in results.cells] == ["ok"] * 14
    for cell in results.cells:
        assert cell.approximate == (cell.implementation in ("hnsw", "ivf", "8-bit"))
        assert cell.agreement.recall_queries == (100 if cell.tuned else 200)
        assert cell.agreement.recall >= (0.95 if cell.approximate else 0.999)
        assert (cell.gflops is None) == cell.approximate
        assert (cell.index_bytes < CORPUS.nbytes / 3) == (cell.implementation == "8-bit")
        if cell.params["queries"] == 200:
            found = true_recall(np.load(tmp_path / cell.output), QUERIES)
            assert found == pytest.approx(cell.agreement.recall, abs=0.03 if cell.tuned else 0.001)
    page = html.render([results])
    assert "Recall against time" in page and "of the true neighbours" in page
    results.cells[:] = [cell for cell in results.cells if cell.implementation == "ivf"]
    for row, cell in zip(at_a_glance(results).rows, results.cells, strict=True):
        assert f"{cell.agreement.recall:.1%} recall" in [entry.text for entry in row]


def test_nothing_approximate_joins_unasked(require):
    require("faiss")
    (cell,) = search("cosine_topk", frameworks="faiss").cells
    assert (cell.status, cell.implementation, cell.approximate) == ("ok", None, False)


def test_it_is_tuned_to_the_cheapest_and_judged_by_recall_and_scores(subclass):
    file = subclass("""
    def some(self, queries, index, k, tenths):
        rows, scores = self.cosine_topk(queries, index, k)
        rows[:, tenths:] = -1
        return rows, scores
    def boastful(self, queries, index, k):
        rows, scores = self.cosine_topk(queries, index, k)
        return rows, scores + np.float32(0.01)
    approximate = {
        "tuned": Approximate(NumpyAdapter.cosine_index, some, "tenths", range(1, 11)),
        "short": Approximate(NumpyAdapter.cosine_index, some, "tenths", [3, 5]),
        "boastful": Approximate(NumpyAdapter.cosine_index, boastful),
    }
""")
    _, tuned, short, boastful = search("cosine_topk", frameworks=file, min_recall=0.75).cells
    assert (tuned.status, tuned.tuned) == ("ok", "tenths=8")
    assert tuned.agreement.recall == pytest.approx(0.8)
    assert (short.status, short.rank, short.median_s) == ("unsupported", None, None)
    assert "recall is 50.00%" in short.reason
    assert boastful.status == "mismatch"


def test_single_queries_rotate_and_all_are_checked(subclass, tmp_path):
    file = subclass(f"""
    def cosine_topk(self, queries, index, k):
        with open({str(tmp_path / "asked")!r}, "a") as log:
            print(round(float(queries[0, 1]), 2), file=log)
        return super().cosine_topk(queries, index, k)
""")
    queries = np.c_[QUERIES[:20, 0], np.arange(20) + 10, QUERIES[:20, 2:]].astype("f4")
    (cell,) = search("cosine_topk:queries=1", queries=queries, frameworks=file).cells
    asked = np.rint(np.loadtxt(tmp_path / "asked"))
    counts = [(asked == n).sum() for n in range(10, 30)]
    assert cell.status == "ok" and min(counts) > len(asked) / 40

    file = subclass("""
    def cosine_topk(self, queries, index, k):
        return super().cosine_topk(np.where(queries > 28.5, 0, queries).astype("f4"), index, k)
""")
    (cell,) = search("cosine_topk:queries=1", queries=queries, frameworks=file).cells
    assert cell.status == "mismatch" and not cell.agreement.checks["recall"]


def test_there_may_be_more_queries_than_rows():
    (cell,) = search("cosine_topk", data=CORPUS[:50], frameworks="numpy").cells
    assert (cell.status, cell.agreement.recall_queries) == ("ok", 200)


@pytest.mark.parametrize(
    ("case", "options", "cause"),
    [
        ("cosine", {}, "--queries is for cosine_topk"),
        ("cosine_topk", {"data": None}, "--queries needs --data"),
        ("cosine_topk", {"queries": QUERIES[:, :5]}, "has 5 columns"),
        ("cosine_topk:queries=201", {}, "more than the 200 rows"),
        ("cosine_topk", {"min_recall": 98}, "such as 0.98"),
    ],
)
def test_what_cannot_be_is_refused(case, options, cause):
    with pytest.raises(harness.InputError, match=cause):
        search(case, **options)


@pytest.mark.parametrize("workload", ["cosine", "cosine_topk"])
def test_one_that_is_right_at_the_scale_of_the_data_is_timed(subclass, workload):
    file = subclass("""
    def unit_rows(self, x):
        return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), np.float32(1e-8))
""")
    x, tiny = CORPUS[:64], CORPUS[:64] * np.float32(1e-10) ** (np.arange(64) == 9)[:, None]
    (right,), (wrong,) = (
        harness.compare(workload, data=d, frameworks=file, **QUICK).cells for d in (x, tiny)
    )
    (generated,) = harness.compare(f"{workload}:64x24", frameworks=file, **QUICK).cells
    assert (right.status, wrong.status, generated.status) == ("ok", "mismatch", "mismatch")
    (note,) = right.notes
    assert 1e-9 < float(note.partition("norms of ")[2].split()[0]) < 1e-8


def test_scikit_learn_is_timed_with_a_warning(require):
    require("sklearn")
    results = harness.compare("cosine:40x24", "cosine_topk:40x24", frameworks="sklearn", **QUICK)
    assert all(cell.status == "ok" and "or below" in cell.notes[0] for cell in results.cells)


def test_a_plugin_called_sklearn_wins(tmp_path, python_path):
    (tmp_path / "theirs.py").write_text(PLUGIN.replace('"mine"', '"sklearn"'))
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[harness.frameworks]\nsklearn = theirs:Mine\n")
    code = "import harness; print(harness.compare('gram:8', frameworks='sklearn').cells[0].status)"
    env = os.environ | {"PYTHONPATH": os.pathsep.join([python_path, str(tmp_path)])}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "ok\n"


def test_recall_is_that_of_calls_of_the_timed_size_and_a_setting_may_be_a_fraction(subclass):
    file = subclass("""
    def lazy(self, queries, index, k, share):
        some = index[: int(share * 2000)] if len(queries) == 1 else index
        return self.cosine_topk(queries, some, k)
    approximate = {"lazy": Approximate(NumpyAdapter.cosine_index, lazy, "share", [0.1, 0.5])}
""")
    found = search("cosine_topk", "cosine_topk:queries=1", frameworks=file, min_recall=0.9)
    batch, single = (cell for cell in found.cells if cell.approximate)
    assert (batch.status, batch.tuned, single.status) == ("ok", "share=0.1", "unsupported")
    assert single.agreement.recall == pytest.approx(0.5, abs=0.1)


def test_ratings_as_queries_are_matched_by_id(tmp_path):
    (corpus := tmp_path / "c.csv").write_text("user_id,item_id,rating\n1,a,5\n2,b,5\n3,c,5")
    (queries := tmp_path / "q.csv").write_text("user_id,item_id,rating\n9,c,1")
    options = {"data": corpus, "queries": queries, "out": tmp_path / "o", "save_outputs": True}
    (cell,) = search("cosine_topk:k=1", frameworks="numpy", **options).cells
    assert np.load(tmp_path / "o" / cell.output).tolist() == [[2]]
