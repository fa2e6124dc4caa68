"""Each query's k nearest rows by cosine. The queries are the corpus's first rows, or all."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from harness.agreement import bounds, patterns
from harness.agreement.neighbours import NeighbourCheck, Search
from harness.agreement.outcome import Check
from harness.agreement.products import subnormal_share
from harness.model.dtypes import DTYPES
from harness.model.key import EAGER
from harness.model.results import Parameters
from harness.wire.arrays import Array, Stored
from harness.wire.errors import InputError
from harness.wire.messages import Task
from harness.workloads.base import Case, CheckedInput, InputContext, Workload, count
from harness.workloads.edge_cases import cosine as edge_cases

FULL_FLOPS = 5e11  # the float64 search takes about ten seconds here; past it, queries are sampled
PROBED_QUERIES = 128
SCORE_BLOCK = 2**23


def _queries(case: Case) -> int:
    return int(case.params.get("queries", case.shape[0]))


class CosineTopk(Workload):
    name = "cosine_topk"
    axes = ("ROWS", "FEATURES")
    defaults = ("20000x384",)
    known_answers = staticmethod(partial(edge_cases.known_answers, edge_cases.from_search))
    conformance = ("150x24:k=5,queries=40",)
    parameters = Workload.parameters | {"k": count, "queries": count}
    serves_queries = True
    index = "cosine_index"
    shortens_squares = False

    def complete(self, case: Case) -> Case:
        rows = case.shape[0]
        params = {"k": min(10, rows)} | case.params
        for key in ("k", "queries"):
            if int(params.get(key, 0)) > rows:
                raise InputError(f"{key}={params[key]} is more than the {rows} rows")
        return replace(case, params=params)

    def task(self, params: Parameters, mode: str = EAGER) -> Task:
        return Task(self.name, mode, arguments=[int(params.get("k", 1))], index=self.index)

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
        whole, queries = context.store(corpus), _queries(context.case)
        return [whole if queries == len(corpus) else context.store(corpus[:queries]), whole]

    def inputs(self, context: InputContext) -> list[Stored]:
        return self.stored(context, context.matrix(0, context.case.shape))

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        case, dtype = context.case, context.dtype
        bound = bounds.cosine_bound(case.shape[1], dtype)
        slack = 2 * subnormal_share(operands[1], dtype.tiny)

        def tolerance(search: Search, queries: Array, rows: Array, scores: Array) -> Array:
            magnitude = search.cosines(queries, rows, bound.size)
            return np.asarray(bound.tolerance(magnitude) + slack[queries] + slack[rows])

        unrounded = self.stored(context, context.matrix(0, case.shape, DTYPES["float64"]))
        most = max(int(FULL_FLOPS / (2 * math.prod(case.shape))), PROBED_QUERIES)
        k = int(case.params["k"])
        return NeighbourCheck(operands, k, dtype, context.rng, most, tolerance, unrounded)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        case, dtype, rng = context.case, context.dtype, context.rng
        shape, k = case.shape, int(case.params["k"])

        def exact(search: Search, queries: Array, rows: Array, scores: Array) -> Array:
            return bounds.cosine_exact_tolerance(scores, shape[1], dtype)

        def precise(search: Search, queries: Array, rows: Array, scores: Array) -> Array:
            return bounds.cosine_probe_tolerance(scores, dtype)

        def rows_with(entries: int, count: int) -> Stored:
            rows = patterns.sparse_rows((count, shape[1]), np.full(count, entries), dtype, rng)
            return context.store(rows)

        signs = self.stored(context, patterns.signed_rows(shape, dtype, rng))
        small = patterns.is_small(shape[0])
        check = NeighbourCheck(signs, k, dtype, rng, PROBED_QUERIES, exact, small=small)
        probes = [CheckedInput("exact", signs, check)]
        for in_queries, in_corpus in ((2, 0), (0, 2)):
            pair = [rows_with(in_queries, _queries(case)), rows_with(in_corpus, shape[0])]
            check = NeighbourCheck(pair, k, dtype, rng, PROBED_QUERIES, precise, reads_bits=True)
            probes.append(CheckedInput("precision", pair, check))
        return probes

    def long_sums(self, context: InputContext) -> list[Stored]:
        rows = patterns.one_then_crumbs(context.case.shape, context.dtype)
        return self.stored(context, patterns.set_apart(rows, context.rng))


WORKLOAD = CosineTopk()
