import pytest

from harness.analysis.answer import guidance
from harness.stats.verdicts import versus
from tests.views.constructed import cell, run


def sentences(kept_s):
    blocked, whole = cell("blocked", 1.0), cell("whole", 3.0, page_faults=358)
    whole.kept_memory_s = kept_s
    whole.kept_memory_versus = versus(cell("whole", kept_s), cell("blocked", 1.0))
    results = run([blocked, whole])
    assert (blocked.rank, whole.rank) == (1, 2)
    return [each for each in guidance(results) if "Page faults" in each.topic]


@pytest.mark.parametrize("kept_s, lead", [(0.5, "2.0× as fast"), (1.0, "as fast")])
def test_the_answer_says_who_wins_with_memory_kept_and_how_to_keep_it(kept_s, lead):
    (statement,) = sentences(kept_s)
    assert "whole loses time to 358 page faults a call" in statement.text
    assert f"If freed memory is kept, it is {lead} as blocked." in statement.text
    assert "MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=" in statement.code


def test_nothing_is_said_if_the_order_stays():
    assert sentences(1.5) == []
