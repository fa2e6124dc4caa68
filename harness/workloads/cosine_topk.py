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
from harness.agreement.neighbours import NeighbourCheck, ReferenceSearch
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

# The float64 search for the reference takes about ten seconds at this many operations. Past it,
# only a sample of the queries is checked.
FULL_FLOPS = 5e11
# A probe is an extra input that is made to expose a fault. This many of its queries are checked,
# and the sample above is never smaller.
PROBED_QUERIES = 128
MOST_CORPUS_QUERIES = 2000  # the most rows of the corpus that stand in for a set of queries
# The estimate of memory takes a search to hold this many scores at once, or those of
# QUERY_BLOCK queries if that is more. They are the sizes in frameworks/_recipe.py.
SCORE_BLOCK, GPU_SCORE_BLOCK = 2**23, 2**27
QUERY_BLOCK = 128
# On a GPU, choosing the best scores may take this many more numbers for each of SCORE_BLOCK scores.
# CuPy's source shows about 48 bytes.
SELECTION_NUMBERS = 12
HALVES_STREAM = 2  # joins the seed, to give the halving of the queries its own random stream


def _queries_per_call(case: Case) -> int:
    return int(case.params.get("queries", case.shape[0]))


def _with_corpus_columns(corpus: Matrix, queries: Matrix) -> Matrix:
    """Return the queries with the corpus's columns. Raise InputError if they cannot be matched.

    A file of ratings has a column only for each id that occurs in it. So sparse queries that have
    only some of the corpus's ids are widened, by matching the ids.
    """
    query_labels, corpus_labels = queries.column_labels, corpus.column_labels
    is_sparse = not isinstance(queries.values, np.ndarray)
    if query_labels and corpus_labels and is_sparse and set(query_labels) < set(corpus_labels):
        column_of = {label: column for column, label in enumerate(corpus_labels)}
        narrow: Any = queries.values
        columns = np.array([column_of[label] for label in query_labels])[narrow.indices]
        shape = (narrow.shape[0], len(corpus_labels))
        wide = type(narrow)((narrow.data, columns, narrow.indptr), shape=shape)
        return replace(queries, values=wide, column_labels=corpus_labels)
    query_width, corpus_width = queries.values.shape[1], corpus.values.shape[1]
    if query_width != corpus_width:
        raise InputError(
            f"{queries.name} has {query_width} columns and {corpus.name} has {corpus_width}: "
            "queries need the columns of the rows that they search, and no other ids. In LIBSVM's "
            "format, give the first and the last index in both files, if need be as 0"
        )
    if query_labels and corpus_labels:
        share_a_label = not set(query_labels).isdisjoint(corpus_labels)
        if share_a_label and list(query_labels) != list(corpus_labels):
            raise InputError(
                f"{queries.name} has other columns than {corpus.name}, or another order"
            )
    return queries


class CosineTopk(CosineWorkload, SearchWorkload):
    """A search for each query's k nearest rows of a corpus. The operands are queries, then corpus.

    The query set is all the queries that there are: the user's, or else a sample of the corpus. One
    call may search for only some of them. Recall is the share of the true neighbours that a search
    finds, and is measured over the set.

    `case.queries` is the user's matrix of queries, or None. `case.params["queries"]` is the number
    of queries in one call.
    """

    name = "cosine_topk"
    axes = ("ROWS", "FEATURES")
    defaults = ("20000x384",)
    # The `check` command runs these two: awkward inputs whose answers are known, and a small case.
    known_answers = staticmethod(partial(edge_cases.known_answers, edge_cases.from_search))
    conformance = ("150x24:k=5,queries=40",)
    parameters = SearchWorkload.parameters | {"k": parse_count, "queries": parse_count}

    def complete(self, case: Case) -> Case:
        """Fill in k, and the number of queries per call if the user gave a matrix of them.

        Raise InputError if either asks for more rows than there are.
        """
        rows = case.shape[0]
        params = {"k": min(10, rows)} | case.params
        limits = {"k": rows, "queries": rows}
        if case.queries:
            limits["queries"] = case.queries.values.shape[0]
            params = {"queries": limits["queries"]} | params
            case = replace(case, queries=_with_corpus_columns(case.data[0], case.queries))
        for key, limit in limits.items():
            if int(params.get(key, 0)) > limit:
                raise InputError(f"{key}={params[key]} is more than the {limit} rows")
        return replace(case, params=params)

    def describe(self, case: Case) -> str | None:
        count = _queries_per_call(case)
        queries = "one query" if count == 1 else f"{count} queries"
        rows, length = case.shape
        return f"{queries} over {rows:,} vectors of length {length:,}"

    def runs_in(self, adapter: Description) -> bool:
        return {SearchTask.INDEX_METHOD, SearchTask.SEARCH_METHOD} <= set(adapter.methods)

    def task(self, params: Parameters, mode: str = EAGER) -> SearchTask:
        """Return the exact search to run. For a case's `params`, `complete` has already set k."""
        queries_per_call = int(params["queries"]) if "queries" in params else None
        return SearchTask(int(params.get("k", 1)), queries_per_call, mode=mode)

    def approximate_tasks(self, case: Case, mode: str, adapter: Description) -> dict[str, Task]:
        exact = self.task(case.params, mode)
        return {
            name: replace(exact, implementation=name, approximation=approximation)
            for name, approximation in adapter.approximate.items()
        }

    def flops(self, case: Case, mode: str = "eager") -> float:
        return 2.0 * _queries_per_call(case) * math.prod(case.shape)

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        return self._elements_in_blocks(case, SCORE_BLOCK)

    def gpu_elements(self, case: Case, mode: str = EAGER) -> float:
        selected_scores = min(_queries_per_call(case) * case.shape[0], SCORE_BLOCK)
        selection = SELECTION_NUMBERS * selected_scores
        return sum(self._elements_in_blocks(case, GPU_SCORE_BLOCK)) + selection

    def _elements_in_blocks(self, case: Case, score_block: int) -> tuple[float, float]:
        """Return what `elements` does, for a search that holds `score_block` scores at once."""
        rows, features = case.shape
        queries = _queries_per_call(case)
        inputs = (rows + queries) * features
        scores = min(queries * rows, max(score_block, QUERY_BLOCK * rows))
        # The temporaries allow for a copy of the inputs, and three numbers for each score that is
        # held and for each neighbour that is returned.
        return inputs, inputs + 3 * scores + 3 * queries * int(case.params["k"])

    def shrunk(self, case: Case, factor: float) -> Case:
        small = super().shrunk(case, factor)
        rows = small.shape[0]
        queries = min(math.ceil(_queries_per_call(case) * factor), rows)
        return replace(small, params={"k": min(int(case.params["k"]), rows), "queries": queries})

    def _store_with_queries(self, context: InputContext, corpus: Array) -> list[Stored]:
        """Store a corpus, and its first rows as the queries, repeated if there are too few."""
        stored_corpus = context.store(corpus)
        count = _queries_per_call(context.case)
        if count == len(corpus):
            return [stored_corpus, stored_corpus]
        return [context.store(corpus[np.arange(count) % len(corpus)]), stored_corpus]

    def _operands(self, context: InputContext, dtype: Dtype) -> list[Stored]:
        """Store the timed queries and the corpus, rounded to `dtype`."""
        case = context.case
        corpus = context.matrix(0, case.shape, dtype)
        if not case.queries:
            return self._store_with_queries(context, corpus)
        queries = rounded(case.queries.values[: _queries_per_call(case)], dtype.storage)
        return [context.store(queries), context.store(corpus)]

    def inputs(self, context: InputContext) -> list[Stored]:
        return self._operands(context, context.dtype)

    def _unrounded(self, context: InputContext, operands: Sequence[Stored]) -> list[Stored]:
        """Return the timed operands as they were before being rounded to the dtype.

        Those are `operands` themselves if the dtype holds all of the user's data exactly.
        """
        matrices = list(context.case.data)
        if context.case.queries:
            matrices.append(context.case.queries)
        storage = context.dtype.storage
        if matrices and all(np.can_cast(matrix.values.dtype, storage) for matrix in matrices):
            return list(operands)
        return self._operands(context, DTYPES["float64"])

    def query_set(self, context: InputContext, dtype: Dtype) -> Array:
        """Return all the user's queries, or else evenly spaced rows of the corpus."""
        if context.case.queries:
            return rounded(context.case.queries.values, dtype.storage)
        corpus = context.matrix(0, context.case.shape, dtype)
        step = math.ceil(len(corpus) / MOST_CORPUS_QUERIES)
        return corpus[::step]

    def _neighbour_check(
        self, context: InputContext, operands: Sequence[Stored], **options: Any
    ) -> NeighbourCheck:
        """Return a `NeighbourCheck`, with these options, that allows the cosines' error bound."""
        case, dtype = context.case, context.dtype
        bound = bounds.cosine_bound(case.shape[1], dtype)
        # Hardware may flush subnormal values to zero. If they make up a share s of a row's length,
        # that moves its unit vector by at most 2s.
        query_slack = 2 * subnormal_share(operands[0], dtype.tiny)
        corpus_slack = 2 * subnormal_share(operands[1], dtype.tiny)

        def tolerance(search: ReferenceSearch, queries: Array, rows: Array, scores: Array) -> Array:
            """Return the error allowed for each pair of indices (`queries[i]`, `rows[i]`)."""
            # The bound is a multiple of the dot product of the unit vectors' absolute values.
            magnitude = search.cosines(queries, rows, bound.magnitudes)
            flushed = query_slack[queries] + corpus_slack[rows]
            return np.asarray(bound.tolerance(magnitude) + flushed)

        flops_per_query = 2 * math.prod(case.shape)
        most_queries = max(int(FULL_FLOPS / flops_per_query), PROBED_QUERIES)
        k = int(case.params["k"])
        return NeighbourCheck(operands, k, dtype, context.rng, most_queries, tolerance, **options)

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        options: dict[str, Any] = {"unrounded": self._unrounded(context, operands)}
        if context.case.queries:  # every one of the user's own queries counts towards recall
            options["recall_queries"] = _queries_per_call(context.case)
        return self._neighbour_check(context, operands, **options)

    def scores_check(
        self, context: InputContext, operands: Sequence[Stored], score_error: float
    ) -> CheckedInput:
        """Return the check of an approximate search's scores, which may be off by `score_error`."""
        check = self._neighbour_check(context, operands, score_error=score_error)
        return CheckedInput("bound", operands, check)  # the timed input always has this name

    def recall_check(
        self,
        context: InputContext,
        operands: Sequence[Stored],
        half: int | None = None,
        score_error: float | None = None,
    ) -> CheckedInput:
        """Return the whole query set as an input, with a check that measures recall on it.

        A `half` of 0 or 1 takes only one of two random halves of the set, so that an approximate
        search can be tuned on one and judged on the other. `score_error` is how far scores may be
        off beyond rounding, and is None for an exact search.
        """
        queries = self.query_set(context, context.dtype)
        # The order depends on the seed alone, so the two halves never overlap.
        order = np.random.default_rng([context.seed, HALVES_STREAM]).permutation(len(queries))
        chosen = np.sort(order if half is None else order[half::2])
        recall_operands = [context.store(queries[chosen]), operands[1]]
        # Recall is measured against the neighbours of the values before they were rounded.
        unrounded = self._unrounded(context, operands)
        if unrounded == list(operands):  # rounding lost nothing
            unrounded = recall_operands
        else:
            unrounded[0] = context.store(self.query_set(context, DTYPES["float64"])[chosen])
        check = self._neighbour_check(
            context,
            recall_operands,
            unrounded=unrounded,
            score_error=score_error,
            recall_queries=len(chosen),
        )
        # This input is as much work as this many timed calls, and its time limit grows to match.
        calls = len(chosen) / _queries_per_call(context.case)
        title = "Wrong among the other queries"
        return CheckedInput("recall", recall_operands, check, title, calls=calls)

    def checked_inputs(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        """Return the usual inputs, and all the user's queries if a call takes only some."""
        checked = super().checked_inputs(context, operands)
        queries = context.case.queries
        if queries and queries.values.shape[0] > _queries_per_call(context.case):
            checked.append(self.recall_check(context, operands))
        return checked

    def rotation(self, context: InputContext) -> Stored | None:
        """Return the query set, from which successive timed calls take different queries.

        Return None if one call takes over half of the set. The calls then all get the same queries.
        """
        case = context.case
        if case.queries:
            set_size = case.queries.values.shape[0]
        else:
            # This is a lower bound. `query_set` takes every nth row with n rounded up, which can
            # leave as few as half of MOST_CORPUS_QUERIES.
            set_size = min(case.shape[0], MOST_CORPUS_QUERIES // 2)
        if 2 * _queries_per_call(case) > set_size:
            return None
        return context.store(self.query_set(context, context.dtype))

    def scale_probe(
        self, context: InputContext, norms: tuple[float, float] | None = None
    ) -> CheckedInput:
        """Return an input of very short and very long rows, whose cosines need no rounding.

        `norms` is the least and the greatest length of a row. None takes extreme ones.
        """
        case, dtype, rng = context.case, context.dtype, context.rng
        shape, k = case.shape, int(case.params["k"])

        def tolerance(search: ReferenceSearch, queries: Array, rows: Array, scores: Array) -> Array:
            return bounds.cosine_exact_tolerance(scores, shape[1], dtype)

        operands = self._store_with_queries(context, patterns.signed_rows(shape, dtype, rng, norms))
        # If only the tiny rows' scores are wrong, the check blames an epsilon added to the norms.
        # The queries repeat the corpus's rows if they outnumber them, so the mask repeats too.
        mask_length = max(shape[0], _queries_per_call(case))
        is_tiny = np.resize(patterns.tiny_row_mask(shape[0]), mask_length)
        check = NeighbourCheck(operands, k, dtype, rng, PROBED_QUERIES, tolerance, small=is_tiny)
        return CheckedInput("exact", operands, check)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        """Return the scale probe, and probes of whether the queries' and corpus's bits are used."""
        case, dtype, rng = context.case, context.dtype, context.rng
        shape, k = case.shape, int(case.params["k"])

        def tolerance(search: ReferenceSearch, queries: Array, rows: Array, scores: Array) -> Array:
            return bounds.cosine_precision_tolerance(scores, dtype)

        def rows_with(entries: int, count: int) -> Stored:
            """Store `count` rows that are zero but for `entries` values that use every bit.

            If `entries` is 0, each row holds a lone 1 instead.
            """
            rows = patterns.sparse_rows((count, shape[1]), np.full(count, entries), dtype, rng)
            return context.store(rows)

        probes = [self.scale_probe(context)]
        # One operand's rows have two such values, since normalising would turn a single one into 1.
        # The other's have a lone 1, which picks a normalised value out as the score. `reads_bits`
        # makes the check count the significand bits in the scores.
        for in_queries, in_corpus in ((2, 0), (0, 2)):
            pair = [rows_with(in_queries, _queries_per_call(case)), rows_with(in_corpus, shape[0])]
            check = NeighbourCheck(pair, k, dtype, rng, PROBED_QUERIES, tolerance, reads_bits=True)
            probes.append(CheckedInput("precision", pair, check))
        return probes

    def long_sums(self, context: InputContext) -> list[Stored]:
        """Return operands whose sums go wrong if they are accumulated in a 16-bit type."""
        rows = patterns.one_then_tiny_values(context.case.shape, context.dtype)
        return self._store_with_queries(context, patterns.separate_row_groups(rows, context.rng))


WORKLOAD = CosineTopk()
