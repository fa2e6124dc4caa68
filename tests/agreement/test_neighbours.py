"""Any neighbours that are right within the bound pass, and a wrong neighbour fails."""

import numpy as np
import pytest

from harness.agreement import neighbours
from harness.data.options import ReadOptions
from harness.data.read import from_array
from harness.planning.cases import parse_case
from harness.run.reference import Reference
from harness.wire.arrays import Stored, blocks


@pytest.fixture
def judge(tmp_path):
    """judge(corpus, k)(rows): the outcome for those neighbours, given with their true scores."""

    def for_corpus(corpus, k, dtype="float32"):
        (case,) = parse_case(f"cosine_topk:k={k}", [from_array(corpus, "corpus", ReadOptions())])
        question = Reference(case, 0, tmp_path).checks(dtype)[0]
        cosines = cosines_of(corpus.astype(dtype))

        def outcome(rows, change=0):
            scores = (np.take_along_axis(cosines, rows % len(corpus), 1) + change).astype(dtype)
            arrays = {"0": rows, "1": scores}
            return question.check.judge(
                {key: Stored.write(tmp_path / f"out{key}.npy", a) for key, a in arrays.items()}
            )

        return outcome

    return for_corpus


def cosines_of(corpus):
    unit = corpus / np.linalg.norm(corpus.astype(float), axis=1, keepdims=True)
    return unit @ unit.T


def ranked(corpus):
    return np.argsort(-cosines_of(corpus), axis=1)


CORPUS = np.random.default_rng(0).standard_normal((300, 8))


def test_the_true_neighbours_pass_in_any_order(judge):
    outcome = judge(CORPUS, 5)(ranked(CORPUS)[:, 4::-1])
    assert (outcome.failure, outcome.recall) == (None, 1)


def test_one_wrong_neighbour_fails_and_is_named(judge):
    order = ranked(CORPUS)
    rows = order[:, :5].copy()
    rows[123, 4] = order[123, 5]
    outcome = judge(CORPUS, 5)(rows)
    assert outcome.cause == "a wrong neighbour"
    assert outcome.failure.startswith(f"query 123 gives row {order[123, 5]} ")
    assert f"leaves out row {order[123, 4]} " in outcome.failure
    assert outcome.failure.endswith("1 of 300 queries fail")
    assert outcome.recall == pytest.approx(1 - 1 / 1500)


@pytest.mark.parametrize(("gap", "passes"), [(0, True), (2e-7, True), (1e-4, False)])
def test_a_near_tie_may_go_either_way_and_a_clear_gap_may_not(judge, gap, passes):
    angles = np.array([0, 1, -1 - gap, 2.9])
    corpus = np.c_[np.cos(angles), np.sin(angles)]
    rows = ranked(corpus)[:, :2]
    for second in (1, 2):
        rows[0, 1] = second
        assert (judge(corpus, 2)(rows).failure is None) == (passes or second == 1)


@pytest.mark.parametrize("row", ["repeated", -1, 300])
def test_a_neighbour_must_be_a_row_and_come_once(judge, row):
    rows = ranked(CORPUS)[:, :5]
    rows[7, 4] = rows[7, 0] if row == "repeated" else row
    outcome = judge(CORPUS, 5)(rows)
    assert outcome.failure.startswith("query 7 ")
    assert "repeated, is not a row" in outcome.cause


def test_a_right_neighbour_with_a_wrong_score_fails(judge):
    change = np.zeros((300, 5))
    change[9, 2] = 1e-4
    outcome = judge(CORPUS, 5)(ranked(CORPUS)[:, :5], change)
    assert outcome.failure.startswith("element [9, 2] ")
    assert outcome.cause == "a score is not its row's cosine"


def test_recall_is_against_the_unrounded_data(judge):
    corpus = 1 + CORPUS / 500  # float16 keeps a few bits of what tells these rows apart
    rows, truth = ranked(corpus.astype("float16"))[:, :5], ranked(corpus)[:, :5]
    shared = np.mean([np.isin(found, true) for found, true in zip(rows, truth, strict=True)])
    outcome = judge(corpus, 5, "float16")(rows)
    assert outcome.failure is None
    assert outcome.recall == pytest.approx(shared)
    assert 0.5 < outcome.recall < 0.95


@pytest.mark.parametrize("k", [1, 7, 40])
def test_the_reference_search_is_the_same_in_blocks_smaller_than_k(monkeypatch, tmp_path, k):
    monkeypatch.setattr(neighbours, "blocks", lambda rows, width: blocks(rows, width, 200))
    stored = Stored.write(tmp_path / "corpus.npy", CORPUS)
    search = neighbours.ReferenceSearch(stored, stored, np.arange(0, 300, 9), k)
    assert (np.sort(search.rows) == np.sort(ranked(CORPUS)[::9, :k])).all()
