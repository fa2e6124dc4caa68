"""Finds the k rows that are most like each query, by cosine similarity. The shape is the
ROWSxFEATURES searched, and every row is a query unless queries= says how many.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.agreement import bounds, patterns
from harness.agreement.neighbours import NeighbourCheck, Search
from harness.agreement.outcome import Check
from harness.agreement.products import subnormal_share
from harness.data.matrix import Matrix
from harness.model.dtypes import DTYPES, Dtype
from harness.model.key import EAGER
from harness.model.results import Parameters
from harness.wire.arrays import Array, Stored
from harness.wire.errors import InputError
from harness.wire.messages import Description
from harness.wire.tasks import SearchTask, Task
from harness.workloads.base import Case, CheckedInput, InputContext, parse_count
from harness.workloads.edge_cases import cosine as edge_cases
from harness.workloads.kinds import CosineWorkload, SearchWorkload
from harness.workloads.values import rounded

FULL_FLOPS = 5e11  # the float64 search takes about ten seconds here; past it, queries are sampled
PROBED_QUERIES = 128
OWN_QUERIES = 2000
SCORE_BLOCK = 2**23


def _queries(case: Case) -> int:
    return int(case.params.get("queries", case.shape[0]))


def _in_columns_of(corpus: Matrix, queries: Matrix) -> Matrix:
    """Ratings have a column only for each id that occurs, so theirs are matched by id."""
    ours, theirs = queries.column_labels, corpus.column_labels
    if ours and theirs and not isinstance(queries.values, np.ndarray) and set(ours) < set(theirs):
        places, old = {label: n for n, label in enumerate(theirs)}, queries.values
        columns = np.array([places[label] for label in ours])[old.indices]
        values = type(old)((old.data, columns, old.indptr), shape=(old.shape[0], len(theirs)))
        return replace(queries, values=values, column_labels=theirs)
    widths = [each.values.shape[1] for each in (queries, corpus)]
    if widths[0] != widths[1]:
        raise InputError(
            f"{queries.name} has {widths[0]} columns and {corpus.name} has {widths[1]}: "
            "queries need the columns of the rows that they search, and no other ids. In LIBSVM's "
            "format, give the first and the last index in both files, if need be as 0"
        )
    if ours and theirs and list(ours) != list(theirs) and set(ours) & set(theirs):
        raise InputError(f"{queries.name} has other columns than {corpus.name}, or another order")
    return queries


class CosineTopk(CosineWorkload, SearchWorkload):
    name = "cosine_topk"
    axes = ("ROWS", "FEATURES")
    defaults = ("20000x384",)
    known_answers = staticmethod(partial(edge_cases.known_answers, edge_cases.from_search))
    conformance = ("150x24:k=5,queries=40",)
    parameters = SearchWorkload.parameters | {"k": parse_count, "queries": parse_count}

    def complete(self, case: Case) -> Case:
        rows = case.shape[0]
        params = {"k": min(10, rows)} | case.params
        most = {"k": rows, "queries": rows}
        if asked := case.queries:
            case = replace(case, queries=_in_columns_of(case.data[0], asked))
            most["queries"] = asked.values.shape[0]
            params = {"queries": most["queries"]} | params
        for key in most:
            if int(params.get(key, 0)) > most[key]:
                raise InputError(f"{key}={params[key]} is more than the {most[key]} rows")
        return replace(case, params=params)

    def runs_in(self, adapter: Description) -> bool:
        return {SearchTask.INDEX_METHOD, SearchTask.SEARCH_METHOD} <= set(adapter.methods)

    def task(self, params: Parameters, mode: str = EAGER) -> SearchTask:
        queries_per_call = int(params["queries"]) if "queries" in params else None
        return SearchTask(int(params.get("k", 1)), queries_per_call, mode=mode)

    def approximate_tasks(self, case: Case, mode: str, adapter: Description) -> dict[str, Task]:
        exact = self.task(case.params, mode)
        return {
            name: replace(exact, implementation=name, approximation=approximation)
            for name, approximation in adapter.approximate.items()
        }

    def flops(self, case: Case, mode: str = "eager") -> float:
        return 2.0 * _queries(case) * math.prod(case.shape)

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        (rows, features), queries = case.shape, _queries(case)
        inputs = (rows + queries) * features
        scores = min(queries * rows, max(SCORE_BLOCK, 128 * rows))
        return inputs, inputs + 3 * scores + 3 * queries * int(case.params["k"])

    def shrunk(self, case: Case, factor: float) -> Case:
        small = super().shrunk(case, factor)
        rows = small.shape[0]
        queries = min(math.ceil(_queries(case) * factor), rows)
        return replace(small, params={"k": min(int(case.params["k"]), rows), "queries": queries})

    def stored(self, context: InputContext, corpus: Array) -> list[Stored]:
        whole, count = context.store(corpus), _queries(context.case)
        if count == len(corpus):
            return [whole, whole]
        return [context.store(corpus[np.arange(count) % len(corpus)]), whole]

    def _operands(self, context: InputContext, dtype: Dtype) -> list[Stored]:
        case = context.case
        corpus = context.matrix(0, case.shape, dtype)
        if not case.queries:
            return self.stored(context, corpus)
        queries = rounded(case.queries.values[: _queries(case)], dtype.storage)
        return [context.store(queries), context.store(corpus)]

    def inputs(self, context: InputContext) -> list[Stored]:
        return self._operands(context, context.dtype)

    def _unrounded(self, context: InputContext, operands: Sequence[Stored]) -> list[Stored]:
        given = [*context.case.data, *filter(None, [context.case.queries])]
        if given and all(np.can_cast(m.values.dtype, context.dtype.storage) for m in given):
            return [*operands]
        return self._operands(context, DTYPES["float64"])

    def query_set(self, context: InputContext, dtype: Dtype) -> Array:
        """All the user's queries, or else an even sample of the corpus."""
        if asked := context.case.queries:
            return rounded(asked.values, dtype.storage)
        corpus = context.matrix(0, context.case.shape, dtype)
        return corpus[:: -(-len(corpus) // OWN_QUERIES)]

    def _judging(
        self, context: InputContext, operands: Sequence[Stored], **options: Any
    ) -> NeighbourCheck:
        case, dtype = context.case, context.dtype
        bound = bounds.cosine_bound(case.shape[1], dtype)
        slack = [2 * subnormal_share(each, dtype.tiny) for each in operands]

        def tolerance(search: Search, queries: Array, rows: Array, scores: Array) -> Array:
            magnitude = search.cosines(queries, rows, bound.size)
            flushed = slack[0][queries] + slack[1][rows]
            return np.asarray(bound.tolerance(magnitude) + flushed)

        most = max(int(FULL_FLOPS / (2 * math.prod(case.shape))), PROBED_QUERIES)
        k = int(case.params["k"])
        return NeighbourCheck(operands, k, dtype, context.rng, most, tolerance, **options)

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        every = {"recall_queries": _queries(context.case)} if context.case.queries else {}
        unrounded = self._unrounded(context, operands)
        return self._judging(context, operands, unrounded=unrounded, **every)

    def scores_check(
        self, context: InputContext, operands: Sequence[Stored], score_error: float
    ) -> CheckedInput:
        """For an approximate search's timed queries."""
        check = self._judging(context, operands, score_error=score_error)
        return CheckedInput("bound", operands, check)

    def recall_check(
        self,
        context: InputContext,
        operands: Sequence[Stored],
        half: int | None = None,
        score_error: float | None = None,
    ) -> CheckedInput:
        """Of the whole set of queries, or of one of its two random halves."""
        queries = self.query_set(context, context.dtype)
        order = np.random.default_rng([context.seed, 2]).permutation(len(queries))
        rows = np.sort(order if half is None else order[half::2])
        pair, unrounded = (
            [context.store(queries[rows]), operands[1]],
            self._unrounded(context, operands),
        )
        if unrounded != [*operands]:
            unrounded[0] = context.store(self.query_set(context, DTYPES["float64"])[rows])
        else:
            unrounded = pair
        options = {"unrounded": unrounded, "score_error": score_error, "recall_queries": len(rows)}
        check, calls = self._judging(context, pair, **options), len(rows) / _queries(context.case)
        return CheckedInput("recall", pair, check, "Wrong among the other queries", calls=calls)

    def checked_inputs(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        checks, asked = super().checked_inputs(context, operands), context.case.queries
        if asked and asked.values.shape[0] > _queries(context.case):
            checks.append(self.recall_check(context, operands))
        return checks

    def rotation(self, context: InputContext) -> Stored | None:
        """The queries that timed calls take in turn, if a call has at most half of them."""
        case = context.case
        count = (
            case.queries.values.shape[0] if case.queries else min(case.shape[0], OWN_QUERIES // 2)
        )
        if 2 * _queries(case) > count:
            return None
        return context.store(self.query_set(context, context.dtype))

    def scale_probe(
        self, context: InputContext, norms: tuple[float, float] | None = None
    ) -> CheckedInput:
        case, dtype, rng = context.case, context.dtype, context.rng
        shape, k = case.shape, int(case.params["k"])

        def exact(search: Search, queries: Array, rows: Array, scores: Array) -> Array:
            return bounds.cosine_exact_tolerance(scores, shape[1], dtype)

        signs = self.stored(context, patterns.signed_rows(shape, dtype, rng, norms))
        small = np.resize(patterns.is_small(shape[0]), max(shape[0], _queries(case)))
        check = NeighbourCheck(signs, k, dtype, rng, PROBED_QUERIES, exact, small=small)
        return CheckedInput("exact", signs, check)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        case, dtype, rng = context.case, context.dtype, context.rng
        shape, k = case.shape, int(case.params["k"])

        def precise(search: Search, queries: Array, rows: Array, scores: Array) -> Array:
            return bounds.cosine_probe_tolerance(scores, dtype)

        def rows_with(entries: int, count: int) -> Stored:
            rows = patterns.sparse_rows((count, shape[1]), np.full(count, entries), dtype, rng)
            return context.store(rows)

        probes = [self.scale_probe(context)]
        for in_queries, in_corpus in ((2, 0), (0, 2)):
            pair = [rows_with(in_queries, _queries(case)), rows_with(in_corpus, shape[0])]
            check = NeighbourCheck(pair, k, dtype, rng, PROBED_QUERIES, precise, reads_bits=True)
            probes.append(CheckedInput("precision", pair, check))
        return probes

    def long_sums(self, context: InputContext) -> list[Stored]:
        rows = patterns.one_then_crumbs(context.case.shape, context.dtype)
        return self.stored(context, patterns.set_apart(rows, context.rng))


WORKLOAD = CosineTopk()
