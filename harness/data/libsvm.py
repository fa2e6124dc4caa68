"""LIBSVM's text format: each line is a label and then INDEX:VALUE pairs."""

import io
import re
from typing import Any

from harness.data import limits
from harness.data.extras import import_extra

_START = re.compile(
    rb"(?:\s*#.*\n)*"  # comments
    rb"(?:[-+\d.,eE]*[ \t]*\r?\n)*"  # rows of zeros, which have only a label
    rb"[-+\d.,eE]*(?:[ \t]+qid:\d+)?"  # the label and query id of the first row with values
    rb"(?:[ \t]+\d+:[-+]?[\d.]+(?:[eE][-+]?\d+)?)++"  # its INDEX:VALUE pairs
    rb"[ \t]*(?:[#\r\n]|$)"
)


def is_libsvm(text: bytes) -> bool:
    return bool(_START.match(text))


def read_libsvm(text: bytes) -> Any:
    """Return the sparse matrix without its labels. Indices count from 1, unless one is 0."""
    datasets = import_extra("sklearn.datasets", "scikit-learn", "in LIBSVM's format")
    try:
        matrix, _labels = datasets.load_svmlight_file(io.BytesIO(text), multilabel=True)
    except OverflowError:  # an index that no 32-bit integer holds
        limits.require_sparse([max(map(int, re.findall(rb"(\d+):", text)))])
        raise
    return matrix
