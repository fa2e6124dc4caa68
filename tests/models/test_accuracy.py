"""Accuracy over batches equals what plain NumPy gives on all the examples at once."""

from itertools import count

import numpy as np
import pytest

from harness.agreement.accuracy import Accuracy, line_up, rounding_allowance
from harness.model.dtypes import DTYPES
from harness.wire.arrays import Pickle, store
from harness.wire.errors import Failure, InputError
from harness.wire.models import FileInput
from harness.workloads.examples import Batch, free_axes
from harness.workloads.file_examples import full_shape, generated


@pytest.fixture
def stored(tmp_path):
    numbers = count()
    return lambda arrays: store(arrays, str(tmp_path / str(next(numbers))))


def accuracy_of(stored, got, truth, size, **limits):
    accuracy = Accuracy(limits)
    for batch in Batch([got, truth], Pickle("")).regrouped(size):
        outputs = [stored({"": array}) for array in batch.arrays]
        accuracy.add(*outputs, size, batch.repeats)
    return accuracy


@pytest.mark.parametrize("size", [1, 4, 7, 30])
@pytest.mark.parametrize("shape", [(23, 10), (23, 3, 5), (23, 6, 1)])
def test_the_figures_do_not_depend_on_the_batch_size(stored, shape, size):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal(shape)
    got = truth + 0.4 * rng.standard_normal(shape)
    accuracy = accuracy_of(stored, got, truth, size, top1=1)

    ours, theirs = (array.reshape(-1, array.squeeze().shape[-1]) for array in (got, truth))
    cosines = (
        np.vecdot(ours, theirs) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    )
    assert accuracy.examples == 23
    assert accuracy.measured == pytest.approx(
        {
            "cosine": cosines.min(),
            "top1": np.mean(ours.argmax(1) == theirs.argmax(1)),
            "largest difference": abs(got - truth).max(),
        }
    )


def test_one_wrong_example_in_a_hundred_meets_top1_even_one_at_a_time(stored):
    truth = np.eye(100)
    got = truth.copy()
    got[0] = truth[1]
    assert accuracy_of(stored, got, truth, 1, top1=0.99).shortfall() is None
    assert "only 99% of the time" in accuracy_of(stored, got, truth, 1, top1=0.995).shortfall()


def test_a_score_for_each_example_is_one_row_and_has_no_top1(stored):
    truth = np.array([[0.5], [-1.5], [2.5]])
    accuracy = accuracy_of(stored, -truth, truth, 1, cosine=0.9, top1=0.9)
    assert accuracy.measured["cosine"] == pytest.approx(-1)
    assert not accuracy.judges_nothing
    assert accuracy_of(stored, -truth, truth, 1, top1=0.9).judges_nothing


def test_top1_names_the_score_beside_the_logits_that_it_cannot_judge(stored):
    truth = {"logits": np.eye(3), "score": np.ones((3, 1))}
    accuracy = Accuracy({"top1": 0.9})
    accuracy.add(stored(truth | {"score": -truth["score"]}), stored(truth), 3)
    assert (accuracy.unjudged_outputs(), accuracy.judges_nothing) == (["score"], False)


def test_predicted_classes_are_compared_exactly(stored):
    truth = np.arange(1000, 1010)
    got = np.where(truth == 1003, 1004, truth)
    assert accuracy_of(stored, got, truth, 4, top1=1).measured["top1"] == 0.9
    assert accuracy_of(stored, got, truth, 4).beyond_rounding(0.25)
    assert "1 of its 10 whole numbers" in accuracy_of(stored, got, truth, 4, cosine=0.9).shortfall()
    labels = [array.astype(str).astype(object) for array in (got, truth)]
    assert accuracy_of(stored, *labels, 4, top1=1).measured["top1"] == 0.9


@pytest.mark.parametrize("limits", [{"cosine": 0.5}, {"top1": 1}, {"rtol": 1e9}])
def test_a_nan_meets_no_rule(stored, limits):
    truth = np.eye(3) + 0.5
    got = truth.copy()
    got[0, 0] = np.nan
    accuracy = accuracy_of(stored, got, truth, 2, **limits)
    assert accuracy.shortfall()
    assert "NaN" in accuracy.beyond_rounding(1.0)


def test_a_model_that_is_noisy_in_float64_earns_only_so_much_room():
    single = DTYPES["float32"]
    assert rounding_allowance(single, single, noise=0.0) < 1e-5
    assert rounding_allowance(single, single, noise=0.5) < 1e-3
    assert rounding_allowance(DTYPES["bfloat16"], single, noise=None) < 0.1


def test_outputs_line_up_by_name_if_they_can_and_else_by_order(stored):
    truth = stored({"tokens": np.ones((2, 3)), "pooled": np.ones((2, 4))})
    assert list(line_up(stored({"pooled": np.ones((2, 4))}), truth)) == ["pooled"]
    assert list(line_up(stored({"out": np.ones((2, 3))}), truth)) == ["tokens"]
    with pytest.raises(Failure, match=r"tokens” has the shape \(2, 4\)"):
        line_up(stored({"out": np.ones((2, 4))}), truth)
    with pytest.raises(Failure, match="returns 0 arrays"):
        line_up({}, truth)


def test_an_array_that_all_examples_share_is_not_cut_into_batches():
    table = Batch([np.arange(10).reshape(5, 2), np.ones(3), np.array(2.0)], Pickle(""))
    *_, last = table.regrouped(2)
    assert [array.tolist() for array in last.arrays] == [[[8, 9], [0, 1]], [1, 1, 1], 2.0]
    assert last.repeats == 1
    longer = Batch([np.ones((5, 9)), np.ones(3), np.array(2.0)], Pickle(""))
    assert free_axes(table, [table, longer]) == [[0, 1], [], []]


TEXT = [
    FileInput("ids", "int64", ["batch", "length"], 30),
    FileInput("mask", "int64", ["s43", "s53"], None),
]
IMAGE = [FileInput("image", "float32", [1, 3, "height", "width"], None)]


@pytest.mark.parametrize(
    ("inputs", "typed", "shape"),
    [
        (TEXT, (), (1, 128, 128)),
        (TEXT, (16,), (16, 128, 128)),
        (TEXT, (16, 9), (16, 9, 9)),
        (IMAGE, (224,), (1, 224, 224)),
        (IMAGE, (1, 20, 30), (1, 20, 30)),
    ],
)
def test_a_shape_fills_the_free_axes(inputs, typed, shape):
    assert full_shape(inputs, typed) == shape


def test_too_many_numbers_name_the_free_axes():
    with pytest.raises(InputError, match="its free axes are height, width"):
        full_shape(IMAGE, (4, 20, 30))


def test_generated_tokens_lie_in_their_table_and_masks_are_ones():
    arrays = generated(TEXT, (5, 9, 9), seed=0)
    assert arrays["ids"].shape == (65, 9)
    assert set(arrays["ids"].flat) == set(range(30))
    assert arrays["mask"].all()
