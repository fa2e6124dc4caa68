"""The check says of two functions what their user would see by calling them."""

import dataclasses
import re
import time
from collections import defaultdict
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import harness
from tests.workloads.test_plain import python

compare = partial(harness.compare, budget=0.01)
RNG = np.random.default_rng(0)
X = RNG.standard_normal((20, 8))
FRAME = pd.DataFrame({"user": ["c", "a", "b"] * 33, "amount": RNG.random(99)})


def statuses(results):
    return [cell.status for cell in results.cells]


def said(results):
    return " ".join(str(results).split())


def offered(reason):
    """The `accept` that a refusal shows, as a user would paste it."""
    return eval(re.search(r"give accept=(.*)\.$", reason)[1], {"np": np})


@pytest.mark.parametrize("dtype, step", [("f4", 3.5), ("f8", 3.5), ("f4", 0.7)])
@pytest.mark.parametrize("after", [lambda kept: kept, lambda kept: (kept > 0).sum(1)])
def test_a_step_is_never_put_down_to_rounding(dtype, step, after):
    ratings = (RNG.integers(1, 11, (30, 40)) / 7 * step).round(2).astype(dtype)
    old, new = lambda r: after(np.where(r >= step, r, 0)), lambda r: after(np.where(r > step, r, 0))
    differing = (old(ratings) != new(ratings)).sum()
    for cell in compare(old, new, args=(ratings,)).cells:
        assert cell.status == "mismatch" and f"; {differing} of " in cell.reason


def test_a_step_shows_where_float64_cannot_be_run_and_the_message_does_not_claim_to_know():
    def single(compare_with):
        return lambda r: np.where(compare_with(r, 3.5), r, 0).astype(np.float32)

    ratings = (RNG.integers(1, 11, 200) / 2).astype("f4")
    for cell in compare(single(np.greater), single(np.greater_equal), args=(ratings,)).cells:
        assert "cannot be told from rounding" in cell.reason
        assert "a different function" not in cell.reason


def test_of_two_functions_the_one_that_cancels_is_the_wrong_one():
    def expanded(x):
        squares = (x * x).sum(1)
        return np.sqrt(np.maximum(squares[:, None] - 2 * x @ x.T + squares, 0))

    points = 50_000 + 0.001 * np.arange(6.0)[:, None]
    cancelling, direct = compare(expanded, lambda x: cdist(x, x), args=(points,)).cells
    assert (cancelling.status, direct.status) == ("mismatch", "ok")
    assert "loses digits" in cancelling.reason


def test_sums_that_differ_in_their_last_digit_agree():
    x = np.random.default_rng(8).random(200_000)
    ways = lambda x: (x * x + 2 * x + 1).sum(), lambda x: ((x + 1) ** 2).sum()
    assert statuses(compare(*ways, args=(x,))) == ["ok", "ok"]


def test_totals_are_compared_under_their_names():
    def grouped(frame, sort=True):
        return frame.groupby("user", sort=sort)["amount"].sum()

    ways = {
        "sorted": grouped,
        "as met": partial(grouped, sort=False),
        "misfiled": lambda frame: grouped(frame).set_axis(frame["user"].unique()[::-1]),
    }
    assert not ways["misfiled"](FRAME).sort_index().equals(grouped(FRAME))
    results = compare(ways, args=(FRAME,))
    assert statuses(results) == ["ok", "ok", "mismatch"] and "in another order" in said(results)


def test_another_dtype_with_the_same_values_is_a_note():
    ways = {"ints": np.bincount, "floats": lambda x: np.bincount(x).astype("f4")}
    ints, floats = compare(ways, args=(RNG.integers(0, 9, 99),)).cells
    assert (ints.notes, floats.notes) == ([], ["it returns float32 where another returns integers"])


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csr_array, sp.csc_matrix, sp.coo_array])
@pytest.mark.thorough_variants("csr_array", "csc_matrix")
def test_a_sparse_matrix_arrives_as_it_was_and_is_never_made_dense(kind):
    matrix = kind(([1.5, 2.5], ([3, 4], [4, 9])), (10**6, 10**6))

    def product(m):
        assert type(m) is kind
        return m @ m

    results = compare(product, lambda m: (m.T @ m.T).T, lambda m: m @ m.T, args=(matrix,))
    assert statuses(results) == ["ok", "ok", "mismatch"]


def test_text_dates_dataclasses_and_keywords():
    @dataclasses.dataclass
    class Summary:
        words: list
        day: object
        total: float

    def summary(text, *, start, weights, days=1):
        return Summary(text.split(), start + pd.Timedelta(days=days), weights.sum())

    keywords = {"start": pd.Timestamp("2024-02-28"), "weights": X}
    results = compare(summary, summary, partial(summary, days=2), args=("a b",), kwargs=keywords)
    assert statuses(results) == ["ok", "ok", "mismatch"]
    assert "2024-03-01" in results.cells[2].reason and "'day'" in results.cells[2].reason


@pytest.mark.parametrize(
    "ways",
    [
        (lambda x: x[x > 99], lambda x: x[x < -99]),
        (lambda x: (x - x.mean(0)).sum(0), lambda x: (x - x.mean(0))[::-1].sum(0)),
        (lambda x: None, lambda x: None),
        (lambda x: lambda v: v + 1, lambda x: lambda v: v - 1),
    ],
    ids=["empty", "zero but for rounding", "nothing", "closures"],
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.thorough_variants("f4-empty", "f8-nothing", "f8-closures")
def test_what_cannot_be_checked_is_timed_and_not_said_to_agree(ways, dtype):
    results = compare(*ways, args=(X.astype(dtype),))
    assert statuses(results) == ["ok", "ok"]
    assert "Not checked" in said(results) and "to within rounding" not in said(results)


def test_a_lost_tail_is_not_said_to_agree():
    from scipy.special import erf, erfc

    ways, z = (lambda z: 1 - erf(z), erfc), np.r_[RNG.random(90), 6.5, 7, 8]
    results = compare(*ways, args=(z,))
    assert "3 of the values are tiny" in said(results) and "to within rounding" not in said(results)
    rule = offered(results.cells[1].agreement.unchecked + ".")
    assert statuses(compare(*ways, args=(z,), accept=rule)) == ["ok", "mismatch"]


def test_a_difference_on_an_invented_input_warns_and_on_the_users_own_fails():
    def cosine(u):
        norms = np.linalg.norm(u, axis=1)
        return u @ u.T / np.outer(norms, norms)

    ways, unit = (cosine, lambda u: u @ u.T), X / np.linalg.norm(X, axis=1, keepdims=True)
    results = compare(*ways, args=(unit,))
    assert statuses(results) == ["ok", "ok"] and "which the harness made" in said(results)
    made = iter([unit, X])
    assert statuses(compare(*ways, inputs=lambda _: next(made), shapes=[1])) == ["mismatch"] * 2


def test_a_stale_result_is_told_from_a_step_function():
    kept = {}
    ways = {
        "plain": lambda x: x * 1,
        "floor": np.floor,
        "stale": lambda x: kept.setdefault(x.dtype, x * 1),
    }
    cells = compare(ways, args=(np.arange(1.0, 9),)).cells
    assert [cell.status for cell in cells] == ["ok", "ok", "mismatch"]
    assert "stale" in cells[2].reason


def test_functions_that_draw_by_dtype_from_one_seed_agree():
    def noisy(x):
        return x + np.random.default_rng(0).standard_normal(x.shape, x.dtype)

    results = compare(noisy, noisy, args=(X.astype("f4"),))
    assert statuses(results) == ["ok", "ok"] and "depends on the dtype" in said(results)


def sort_array(x):
    assert x[0] > x[1], "it has been sorted already"
    x.sort()


def sort_frame(frame):
    assert not frame["amount"].is_monotonic_increasing
    frame.sort_values("amount", inplace=True)
    return frame


def add_to(x, out):
    assert not out.any()
    out += x


def count_into(counts):
    assert "new" not in counts
    counts["new"] += 1


@pytest.mark.parametrize(
    "in_place, copying, arguments",
    [
        (sort_array, np.sort, (np.array([3.5, 1.5, 2.5]),)),
        (sort_frame, lambda frame: frame.sort_values("amount"), (FRAME,)),
        (add_to, lambda x, out: x + out, (X, np.zeros_like(X))),
        (count_into, lambda counts: {**counts, "new": 1}, (defaultdict(int, a=2),)),
    ],
)
def test_a_function_that_changes_its_arguments_gets_new_ones(in_place, copying, arguments):
    before = repr(arguments)
    results = compare(in_place, copying, args=arguments)
    assert statuses(results) == ["ok", "ok"], said(results)
    assert "changes its arguments" in said(results) and repr(arguments) == before


def test_one_that_returns_nothing_is_judged_by_what_it_changed():
    results = compare(lambda x: x.sort(0), lambda x: x.sort(1), args=(X,))
    assert statuses(results) == ["mismatch"] * 2
    results = compare(lambda a, b: a.fill(7), lambda a, b: b.fill(7), args=(X, X + 1))
    assert "it changed argument 2, and not argument 1" in results.cells[0].reason


@dataclasses.dataclass
class Sample:
    values: list

    @cached_property
    def total(self):
        return sum(self.values)


@pytest.mark.parametrize(
    "function, given",
    [
        (lambda m: m.sum_duplicates() or 1, sp.coo_array(([1.0, 2], ([0, 0], [1, 1])))),
        (lambda f: f.__setitem__("user", f["user"].astype("category")) or 1, FRAME),
        (lambda sample: sample.total, Sample([1, 2])),
    ],
)
def test_a_change_that_keeps_the_values_spares_later_calls_work_too(function, given):
    (cell,) = compare(function, args=(given,)).cells
    assert "changes its arguments" in cell.notes[0] and not cell.in_caller


def test_arguments_that_share_memory_are_not_changed_as_if_they_did_not():
    changing, _ = compare(lambda a, b: a.fill(1), lambda a, b: b.sum(), args=(X, X[:3])).cells
    assert changing.status == "invalid" and "share memory" in changing.reason


def test_a_rival_of_such_a_function_gets_new_arguments_too():
    def rival(rows):
        if rows[0] is not last[0]:
            time.sleep(0.002)
        last[0] = rows[0]
        return [sorted(rows[0]), *rows[1:]]

    last, rows = [None], [[2, 1] for _ in range(40)]
    cells = compare(lambda rows: rows[0].sort(), rival, args=(rows,)).cells
    assert min(cells[1].samples_s) >= 0.002 and not cells[1].remembering


@pytest.mark.parametrize("nested", [False, True])
def test_a_cache_keyed_by_a_frames_id_is_timed_at_its_true_cost(nested):
    cache = {}

    def total(given):
        frame = given["frame"] if nested else given
        if id(frame) not in cache:
            time.sleep(0.002)
            cache[id(frame)] = frame["amount"].sum()
        return cache[id(frame)]

    (cell,) = harness.compare(
        total, args=({"frame": FRAME} if nested else FRAME,), budget=0.1
    ).cells
    assert min(cell.samples_s) >= 0.002 and cell.remembering


def test_a_view_is_timed_and_named():
    view, copy = compare(lambda x: x.T, lambda x: x.T.copy(), args=(X,)).cells
    assert "a view of an argument" in view.notes[0] and copy.notes == []


def test_a_generator_is_not_timed_as_if_it_had_done_its_work():
    lazy, eager = compare(lambda n: (i for i in range(n)), lambda n: [*range(n)], args=(9,)).cells
    assert (lazy.status, eager.status) == ("invalid", "ok") and "list(...)" in lazy.reason


def test_gradients_arrive_with_their_tensors_and_count_as_a_change(require):
    require("torch")
    script = """if True:
        import harness, torch
        model, x = torch.nn.Linear(3, 2), torch.rand(4, 3, requires_grad=True)
        model(x.detach()).sum().backward()
        def scale(by):
            def scaled(model):
                for each in model.parameters():
                    each.grad *= by
            return scaled
        def backward(x):
            (x * x).sum().backward()
            return x.grad
        for functions, given in (
            ([scale(0.5), scale(0.5), scale(0.25)], model), ([backward, lambda x: 2 * x], x)
        ):
            cells = harness.compare(*functions, args=(given,), budget=0.01).cells
            print(*(cell.status for cell in cells))
        """
    assert python("-c", script) == "ok ok mismatch\nok ok\n"


def test_jax_runs_as_it_comes_and_is_waited_for(require):
    require("jax")
    script = """if True:
        import harness, jax, numpy as np
        x = np.random.default_rng(0).random((300, 300), "f4") / 300
        def drawn(x):
            found = jax.random.normal(jax.random.key(0), x.shape) + x
            assert found.dtype == x.dtype
            return found
        for functions, options in (
            ([{"jax": drawn}], {"frameworks": "jax"}),
            ([lambda x: x @ x @ x, jax.jit(lambda x: x @ x @ x)], {}),
        ):
            for cell in harness.compare(*functions, args=(x,), budget=0.01, **options).cells:
                print(cell.reason)
        split = lambda key: jax.random.split(key)[0]
        ways = split, split, lambda key: key
        cells = harness.compare(*ways, args=(jax.random.key(0),), budget=0.01).cells
        print(*(cell.status for cell in cells))
        one = harness.compare(
            lambda x: x @ x, args=(x.astype("f8"),), frameworks="jax", modes="eager,compiled",
            budget=0.01,
        )
        print(*(bool(cell.agreement.checks) for cell in one.cells))
        """
    assert python("-c", script).splitlines() == ["None"] * 3 + ["ok ok mismatch", "False True"]


def flipped(a):
    values, vectors = np.linalg.eigh(a)
    return values, vectors * np.resize([1, -1], len(a))


@pytest.mark.parametrize(
    "one, other, given, words",
    [
        (np.tanh, lambda x: np.tanh(x) * 1.0001, X, "close enough"),
        (lambda x: x * 3, lambda x: (x * 3).astype("f2"), X.astype("f4"), "close enough"),
        (np.linalg.eigh, flipped, X.T @ X, "only the signs of whole columns differ"),
        (lambda x: np.argsort(x)[:3], lambda x: np.argsort(x)[2::-1], X[0], "only the order"),
        (lambda x: x.sum(1), lambda x: x.sum(1, keepdims=True), X, "or the shape differ"),
        (
            lambda f: f[f.amount > 0.5],
            lambda f: f[f.amount > 0.5].reset_index(drop=True),
            FRAME,
            "",
        ),
        (lambda f: f, lambda f: f[::-1].reset_index(drop=True), FRAME, "order of the rows"),
        (lambda x: x * 1, lambda x: x.round(1), X, "cosine=0.99"),
        (lambda f: (f.amount - f.amount.mean()).sum(), lambda f: 1e-16, FRAME, "zeros with"),
        (lambda x: x * 2, lambda x: np.random.random(x.shape), X, "without a check"),
    ],
)
def test_a_refusal_shows_an_accept_that_settles_it(one, other, given, words):
    reason = compare(one, other, args=(given,)).cells[1].reason
    assert words in reason
    assert statuses(compare(one, other, args=(given,), accept=offered(reason))) == ["ok", "ok"]


def test_a_workload_file_follows_the_same_rules(workload):
    file = workload("""
        import numpy as np, pandas as pd
        def inputs(shape, rng):
            return pd.DataFrame({"v": rng.random(shape)}), "v", rng.random(shape)
        def in_place(frame, name, x):
            frame.sort_values(name, inplace=True)
            x.sort()
            return frame, x, name.upper()
        reference = lambda frame, name, x: (frame.sort_values(name), np.sort(x), "V")
        FUNCTIONS = {"numpy": {
            "in place": in_place,
            "wider": lambda f, n, x: reference(f, n, x.astype("f8")),
            "unsorted": lambda f, n, x: (f, np.sort(x), "V"),
        }}
    """)
    assert statuses(compare(f"{file}:9", frameworks="numpy")) == ["ok", "ok", "mismatch"]
