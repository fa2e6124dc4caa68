"""The findings that come from known answers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.audit.subject import Subject
from harness.dtypes import Dtype
from harness.known import cosine, matmul
from harness.known.judging import Reply, written
from harness.results import Finding
from harness.worker.arrays import Array


def known_answers(subject: Subject, dtype: Dtype) -> Iterator[Finding]:
    for pair in cosine.pairs(dtype) + cosine.unpromised_pairs(dtype):
        yield subject.cosine_finding("Cosine", pair.name, dtype, pair.expected, pair.ask)
    norms = cosine.norms(dtype)
    yield subject.cosine_finding(
        "Safe norms",
        "norms at which the cosine is right",
        dtype,
        _span(norms),
        lambda cosines: safe_range(norms, cosine.right_at(norms, cosines, dtype)),
    )
    topics = {"Precision": matmul.precision_products(dtype), "Matmul": matmul.edge_products(dtype)}
    for topic, products in topics.items():
        for product in products:
            ask = partial(product.ask, subject.as_it_comes())
            yield subject.finding(topic, product.name, dtype, product.expected, ask)


def _span(norms: Array) -> str:
    return f"{written(norms[0])} to {written(norms[-1])}"


def safe_range(norms: Array, right: Array) -> Reply:
    """The longest unbroken run of right answers."""
    edges = np.flatnonzero(np.diff(right, prepend=False, append=False)).reshape(-1, 2)
    if not len(edges):
        return Reply("none", right=False)
    start, stop = max(edges, key=lambda run: run[1] - run[0])
    return Reply(_span(norms[start:stop]), bool(right.all()))
