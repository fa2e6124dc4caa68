"""The findings that come from known answers."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.analysis.findings import SAFE_NORMS
from harness.analysis.grouping import grouped
from harness.commands.audit.subject import Subject
from harness.model.dtypes import Dtype
from harness.model.results import Finding
from harness.model.units import written
from harness.wire.arrays import Array
from harness.workloads.edge_cases import cosine, matmul
from harness.workloads.edge_cases.judging import Observed


def cosines(subject: Subject, dtypes: Sequence[Dtype]) -> Iterator[Finding]:
    pairs = [p for dtype in dtypes for p in cosine.pairs(dtype) + cosine.unpromised_pairs(dtype)]
    for alike in grouped(pairs, lambda pair: pair.kind).values():
        for pair in alike:
            yield subject.cosine_finding("Cosine", pair.name, pair.dtype, pair.expected, pair.ask)
    for dtype in dtypes:
        question, ask = "norms at which the cosine is right", partial(_safe_norms, dtype)
        yield subject.cosine_finding(SAFE_NORMS, question, dtype, _span(cosine.norms(dtype)), ask)


def products(subject: Subject, dtypes: Sequence[Dtype]) -> Iterator[Finding]:
    # What a framework makes of a layout is the same in every dtype, so one is enough.
    usual = [dtype for dtype in dtypes if dtype.name == "float32"] or dtypes[:1]
    for topic, make, chosen in (
        ("Precision", matmul.precision_products, dtypes),
        ("Matmul", matmul.special_products, dtypes),
        ("Matmul", matmul.shape_products, usual),
    ):
        for dtype in chosen:
            for product in make(dtype):
                ask = partial(product.ask, subject.as_it_comes())
                yield subject.finding("matmul", topic, product.name, dtype, product.expected, ask)


def _safe_norms(dtype: Dtype, function: cosine.Cosines) -> Observed:
    norms = cosine.norms(dtype)
    return safe_range(norms, cosine.right_at(norms, function, dtype))


def _span(norms: Array) -> str:
    return f"{written(norms[0])} to {written(norms[-1])}"


def safe_range(norms: Array, right: Array) -> Observed:
    """The longest unbroken run of right answers."""
    edges = np.flatnonzero(np.diff(right, prepend=False, append=False)).reshape(-1, 2)
    if not len(edges):
        return Observed("none", right=False)
    start, stop = max(edges, key=lambda run: run[1] - run[0])
    return Observed(_span(norms[start:stop]), bool(right.all()))
