"""The names that adapters and workloads give a report, and the words for a changed switch."""

import pytest

from frameworks.numpy import NumpyAdapter
from harness.planning.cases import parse_case
from harness.run.resume import settings_for
from harness.wire.errors import InputError
from harness.worker.adapters import describe
from tests.views.constructed import run


class Mine(NumpyAdapter):
    name = "mine"


def test_a_plugin_does_not_inherit_the_name_of_the_adapter_that_it_extends():
    assert [describe(each, {}).display_name for each in (NumpyAdapter, Mine)] == ["NumPy", ""]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("matmul:1500", "1500 × 1500 product"),
        ("matmul:2x3x4:batch=5", "2 × 3 by 3 × 4 product in a batch of 5"),
        ("cosine:9x4:pass=backward", "9 × 4 cosine similarity with gradients"),
        ("cosine_topk:90x4:queries=1", "one query over 90 vectors of length 4"),
        ("sparse_matmul:2x3x4:density=0.03", "2 × 3 by 3 × 4 sparse product at 3% density"),
    ],
)
def test_a_workload_describes_its_case(text, words):
    (case,) = parse_case(text)
    assert case.workload.describe(case) == words


def test_resume_words_a_changed_switch_as_it_is_typed():
    with pytest.raises(InputError, match="the run began without --explain"):
        settings_for(run(), {"explain": True})
