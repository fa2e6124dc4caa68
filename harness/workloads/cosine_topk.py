"""Each query's k nearest rows by cosine. The queries are the corpus's first rows, or all."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.agreement import bounds, patterns
from harness.agreement.neighbours import NeighbourCheck, Search
from harness.agreement.outcome import Check
from harness.agreement.products import subnormal_share
from harness.dtypes import DTYPES
from harness.errors import InputError
from harness.worker.arrays import Array, Stored
from harness.workloads.base import Case, Desk, Question, Shape, Workload, count

FULL_FLOPS = 5e11  # the float64 search takes about ten seconds here; past it, queries are sampled
PROBED_QUERIES = 128
SCORE_BLOCK = 2**23


def _queries(case: Case) -> int:
    return int(case.params.get("queries", case.shape[0]))


class CosineTopk(Workload):
    name = "cosine_topk"
    axes = ("ROWS", "FEATURES")
    defaults = ("20000x384",)
    parameters = Workload.parameters | {"k": count, "queries": count}
    serves_queries = True

    @property
    def methods(self) -> list[str]:
        return ["cosine_index", "cosine_topk"]

    def shape_text(self, shape: Shape) -> str:
        return "x".join(map(str, shape))

    def complete(self, case: Case) -> Case:
        rows = case.shape[0]
        params = {"k": min(10, rows)} | case.params
        for key in ("k", "queries"):
            if int(params.get(key, 0)) > rows:
                raise InputError(f"{key}={params[key]} is more than the {rows} rows")
        return replace(case, params=params)

    def program(self, case: Case, mode: str) -> dict[str, Any]:
        extra = {"index": "cosine_index", "arguments": [case.params["k"]]}
        return super().program(case, mode) | extra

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

    def stored(self, desk: Desk, corpus: Array) -> list[Stored]:
        whole, queries = desk.store(corpus), _queries(desk.case)
        return [whole if queries == len(corpus) else desk.store(corpus[:queries]), whole]

    def inputs(self, desk: Desk) -> list[Stored]:
        return self.stored(desk, desk.matrix(0, desk.case.shape))

    def check(self, desk: Desk, operands: Sequence[Stored]) -> Check:
        case, dtype = desk.case, desk.dtype
        bound = bounds.cosine_bound(case.shape[1], dtype)
        slack = 2 * subnormal_share(operands[1], dtype.tiny)

        def tolerance(search: Search, queries: Array, rows: Array, scores: Array) -> Array:
            magnitude = search.cosines(queries, rows, bound.size)
            return np.asarray(bound.tolerance(magnitude) + slack[queries] + slack[rows])

        unrounded = self.stored(desk, desk.matrix(0, case.shape, DTYPES["float64"]))
        most = max(int(FULL_FLOPS / (2 * math.prod(case.shape))), PROBED_QUERIES)
        k = int(case.params["k"])
        return NeighbourCheck(operands, k, dtype, desk.rng, most, tolerance, unrounded)

    def probes(self, desk: Desk, operands: Sequence[Stored]) -> list[Question]:
        case, dtype, rng = desk.case, desk.dtype, desk.rng
        shape, k = case.shape, int(case.params["k"])

        def exact(search: Search, queries: Array, rows: Array, scores: Array) -> Array:
            return bounds.cosine_exact_tolerance(scores, shape[1], dtype)

        def precise(search: Search, queries: Array, rows: Array, scores: Array) -> Array:
            return bounds.cosine_probe_tolerance(scores, dtype)

        def rows_with(entries: int, count: int) -> Stored:
            rows = patterns.sparse_rows((count, shape[1]), np.full(count, entries), dtype, rng)
            return desk.store(rows)

        signs = self.stored(desk, patterns.signed_rows(shape, dtype, rng))
        small = patterns.is_small(shape[0])
        check = NeighbourCheck(signs, k, dtype, rng, PROBED_QUERIES, exact, small=small)
        questions = [Question("exact", signs, check)]
        for in_queries, in_corpus in ((2, 0), (0, 2)):
            pair = [rows_with(in_queries, _queries(case)), rows_with(in_corpus, shape[0])]
            check = NeighbourCheck(pair, k, dtype, rng, PROBED_QUERIES, precise, reads_bits=True)
            questions.append(Question("precision", pair, check))
        return questions


WORKLOAD = CosineTopk()
