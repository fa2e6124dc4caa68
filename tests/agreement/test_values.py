"""Results of any kind are compared by their values, and not by their containers."""

import copy
import dataclasses
import datetime as dt
import random
from collections import Counter, OrderedDict, deque, namedtuple
from decimal import Decimal
from fractions import Fraction
from itertools import count

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from harness.agreement.result_parts import read_result
from harness.agreement.sameness import SAME_FUNCTION_RTOL, find_difference
from harness.wire.arrays import IS_SIMPLE, store
from harness.worker.values import result_metadata, unfold

Pair = namedtuple("Pair", "left right")
WORDS = {f"w{n}": n for n in range(900)}
S = pd.Series([1.5, 2.5, 4.0], ["b", "a", "c"])
F = pd.DataFrame({"n": [1, 2, 3], "word": ["x", None, "z"], "at": pd.date_range("2020", periods=3)})
M = sp.random(40, 50, 0.1, "csr", random_state=0)
HUGE = sp.csr_array(([2.0], ([5], [7])), (10**6, 10**6))
RECORDS = [{"id": 10**9 + n, "score": n / 7, "tags": ["t"] * (n % 3)} for n in range(700)]


@dataclasses.dataclass
class Fit:
    weights: object
    label: str = "fit"
    seconds: float = dataclasses.field(default=0.0, compare=False)


class Node:
    def __init__(self, value):
        self.value, self.next = value, self


@pytest.fixture
def difference(tmp_path):
    numbers = count()

    def between(got, expected):
        results = (
            read_result(store(unfold(v), f"{tmp_path}/{next(numbers)}")) for v in (got, expected)
        )
        return find_difference(*results, SAME_FUNCTION_RTOL)

    return between


SAME = {
    "a wider dtype": (np.float32([1, 2.5]), np.float64([1, 2.5])),
    "counts as floats": (np.array([3, 0]), np.float32([3, 0])),
    "rows": ([[1, 2], [3, 4]], np.array([[1, 2], [3, 4]])),
    "tuples": (((1, 2), (3, 4)), [[1, 2], [3, 4]]),
    "many rows": (list(np.eye(600)), np.eye(600)),
    "nested rows": ({"a": [np.ones(2), np.ones(2)]}, {"a": np.ones((2, 2))}),
    "named tuple": (Pair(1, "a"), (1, "a")),
    "deque": (deque([1, 2]), range(1, 3)),
    "words": (["a", "b"], np.array(["a", "b"])),
    "labels in another order": (S, S.sort_index()),
    "labels and none": (S, S.to_numpy()),
    "a small dict": (S, S.sort_index().to_dict()),
    "integer keys": (pd.Series([5, 6], pd.Index([2, 1], name="k")), {1: 6, 2: 5}),
    "a large dict": (Counter(WORDS), pd.Series(WORDS).iloc[::-1]),
    "columns in another order": (F, F[["at", "word", "n"]]),
    "other pandas dtypes": (F, F.convert_dtypes().astype({"word": "category"})),
    "a frame and its array": (pd.DataFrame(np.eye(3)[:2] * 2), np.eye(3)[:2] * 2),
    "dates": ([dt.date(2020, 1, 2)], np.array(["2020-01-02"], "M8[ns]")),
    "zones": (t := pd.Timestamp("2020-01-01 12:00", tz="UTC"), t.to_pydatetime()),
    "durations": (dt.timedelta(hours=1), pd.Timedelta("60min")),
    "decimals": (Decimal("1.50"), Fraction(3, 2)),
    "sets": (set(WORDS), frozenset(reversed(WORDS))),
    "sparse formats": (M, M.tocsc()),
    "sparse and dense": (M, M.toarray()),
    "a stored zero": (HUGE, HUGE + sp.csr_array(([1e-17], ([0], [0])), HUGE.shape)),
    "a field that does not count": (Fit(np.ones(2), seconds=1), Fit([1, 1], seconds=2)),
    "records": (RECORDS, copy.deepcopy(RECORDS)),
    "a cycle": (Node(1), Node(1)),
}
OTHER = {
    "under the wrong names": (S, pd.Series(S.to_numpy(), ["a", "b", "c"]), "['"),
    "another label": (S, S.rename({"a": "A"}), "the label"),
    "sorted otherwise": (F.sort_values("n"), F.sort_values("n", ascending=False), "another order"),
    "a missing word": (F, F.fillna("None"), "None"),
    "another column name": (F, F.rename(columns={"n": "m"}), "'m'"),
    "text for a number": ("1", 1, "values such as"),
    "text for a date": (["2020-01-02"], [dt.date(2020, 1, 2)], "2020-01-02"),
    "text for a key": ({"1": 2}, {1: 2}, "'1'"),
    "the end of a long text": ("a" * 999 + "b", "a" * 999 + "c", "aab'"),
    "None for NaN": ([1.5, None], [1.5, np.nan], "array"),
    "a key with None": ({"a": 1, "b": None}, {"a": 1}, "'b'"),
    "a large count": (np.float64([3e9, 1]), np.array([3 * 10**9 + 1, 1]), "1 of 2"),
    "a price": (np.array([250_000.01, 9e4]), np.array([250_000.02, 9e4]), "1 of 2"),
    "a large integer": (10**30, 10**30 + 1, "0001"),
    "integers of both signs": ([-1, 2**63], [-1, 2**63 + 1], "1 of 2"),
    "a cent": (Decimal("10000000.01"), Decimal("10000000.02"), ".01"),
    "a naive date": (t, t.tz_localize(None), "+0000"),
    "another zone": (t, t.tz_convert("Asia/Tokyo"), "21:00+0900"),
    "a nanosecond": (d := pd.Timedelta(days=400), d + pd.Timedelta(1), "34560000.000000001 s"),
    "large ids with a gap": (*(pd.array([2**60 + n, None]) for n in (1, 2)), "6977"),
    "transposed": (np.nonzero(np.eye(3)), np.argwhere(np.eye(3)), "(3, 2)"),
    "beside a mask": (*(np.r_[np.full(90, -1e9), v] for v in (1.0, 1.01)), "1 of 91"),
    "one more sparse value": (HUGE, HUGE + HUGE.T, "[7, 5]"),
    "a field": (Fit(1, "a"), Fit(1, "b"), "'a'"),
    "one id": (RECORDS, [*RECORDS[:-1], RECORDS[-1] | {"id": 10**9}], "1 of 700"),
    "other groups": ([[1], [2, 3]] * 400, [[1, 2], [3]] * 400, "800 of 800"),
    "an object's state": (Node(1), Node(2), "1 of 1"),
    "a count in a large dict": (WORDS, OrderedDict(WORDS | {"w7": 0}), "['w7']"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_values_agree_either_way_round(difference, name):
    one, other = SAME[name]
    assert (difference(one, other), difference(other, one)) == (None, None)


@pytest.mark.parametrize("name", OTHER)
def test_other_values_differ_either_way_round(difference, name):
    one, other, words = OTHER[name]
    assert words in difference(one, other).text + difference(other, one).text


def nest(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([rng.randrange(4), rng.choice("ab"), None, dt.date(2020, 1, 1), 0.5])
    size = rng.choice([0, 1, 2, 3, 40, 600 if depth == 1 else 5])
    members = [nest(rng, depth - 1) for _ in range(size)]
    return members if rng.random() < 0.5 else {f"k{n}": each for n, each in enumerate(members)}


def with_one_change(value, rng):
    if not (isinstance(value, (list, dict)) and value):
        return rng.choice([7, "c", 0.25, [9]])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = copy.copy(value)
    changed[key] = with_one_change(value[key], rng)
    return changed


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.thorough_variants("[23]?")
def test_a_change_anywhere_in_a_random_nest_shows(difference, seed):
    rng = random.Random(seed)
    value = [nest(rng, 3)]
    assert difference(copy.deepcopy(value), value) is None
    assert difference(with_one_change(value, rng), value)


def test_singletons_whose_names_begin_alike_differ():
    class Singleton:
        __slots__ = ("name",)

        def __init__(self, name):
            self.name = name

        def __reduce__(self):
            return self.name

    first, second = (unfold(Singleton(name)) for name in ("MISSING", "MISTAKE"))
    assert [array.tolist() for array in first.values()] != [a.tolist() for a in second.values()]


def test_a_dict_of_years_is_not_given_a_rule_that_was_written_for_a_tuple():
    results = {"2023": np.ones(3)}, {"year": np.ones(3)}, (np.ones(3),)
    assert [bool(result_metadata(each, [])[IS_SIMPLE]) for each in results] == [False, True, True]
