"""The audit's questions whose true answers are known: edge cases of cosine and of matmul.

A *subject* is one framework on one device, and a *finding* is one question with the subject's
answer. Each question has an `ask` function, which computes the answer and judges it. The *safe
norms* are the lengths of vector at which a cosine is right.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.analysis.findings import SAFE_NORMS
from harness.analysis.grouping import grouped
from harness.commands.audit.subject import Subject
from harness.model.dtypes import Dtype
from harness.model.results import Finding
from harness.model.units import format_value
from harness.wire.arrays import Array
from harness.workloads.edge_cases import cosine, matmul
from harness.workloads.edge_cases.judging import Observed


def cosine_findings(subject: Subject, dtypes: Sequence[Dtype]) -> Iterator[Finding]:
    """Yield a finding for each awkward pair of vectors, then each dtype's range of safe norms."""
    pairs = []
    for dtype in dtypes:
        pairs += cosine.required_pairs(dtype) + cosine.optional_pairs(dtype)
    # Grouped, so that the report lists all the dtypes of one edge case together.
    for pairs_of_kind in grouped(pairs, lambda pair: pair.kind).values():
        for pair in pairs_of_kind:
            yield subject.cosine_finding("Cosine", pair.name, pair.dtype, pair.expected, pair.ask)

    question = "norms at which the cosine is right"
    for dtype in dtypes:
        full_range = _range_text(cosine.norms_to_try(dtype))
        ask = partial(_find_safe_norms, dtype)
        yield subject.cosine_finding(SAFE_NORMS, question, dtype, full_range, ask)


def matmul_findings(subject: Subject, dtypes: Sequence[Dtype]) -> Iterator[Finding]:
    """Yield a finding for each product that tests precision, special values, layout or shape."""
    # A framework treats a memory layout the same way in every dtype, so one dtype is enough.
    # It is float32 if that is audited, and otherwise the first.
    one_dtype = [dtype for dtype in dtypes if dtype.name == "float32"] or dtypes[:1]
    for topic, make_products, topic_dtypes in (
        ("Precision", matmul.precision_products, dtypes),
        ("Matmul", matmul.special_products, dtypes),
        ("Matmul", matmul.shape_products, one_dtype),
    ):
        for dtype in topic_dtypes:
            for product in make_products(dtype):
                # The product is computed with the framework's default settings.
                ask = partial(product.ask, subject.default_runner())
                yield subject.finding("matmul", topic, product.name, dtype, product.expected, ask)


def _find_safe_norms(dtype: Dtype, cosines: cosine.Cosines) -> Observed:
    """Try the function `cosines` on vectors of many norms, and describe where it is right."""
    norms = cosine.norms_to_try(dtype)
    return safe_range(norms, cosine.is_right_at_norms(norms, cosines, dtype))


def _range_text(norms: Array) -> str:
    return f"{format_value(norms[0])} to {format_value(norms[-1])}"


def safe_range(norms: Array, is_right: Array) -> Observed:
    """Describe the longest unbroken run of norms at which the cosine was right.

    `is_right` has a flag for each of the `norms`. The result counts as right only if that run holds
    all of them.
    """
    # The flag flips at the start of each run and just past its end, so the flips come in pairs.
    flips = np.flatnonzero(np.diff(is_right, prepend=False, append=False))
    runs = flips.reshape(-1, 2)
    if len(runs) == 0:
        return Observed("none", right=False)
    start, stop = max(runs, key=lambda run: run[1] - run[0])
    return Observed(_range_text(norms[start:stop]), right=bool(is_right.all()))
