"""A search as a program: the corpus becomes an index once, and each call searches that.

The "corpus" is the matrix among whose rows each query's nearest are found. A "program" is a
function made ready to call in one framework, through that framework's "adapter". Its "operands" are
its input arrays, and a "resident" one stays on the device between calls, as the index does.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from frameworks import Adapter
from harness.wire import messages
from harness.wire.arrays import Array, Operand, Stored
from harness.wire.tasks import SearchTask
from harness.worker.adapters import adapter_method
from harness.worker.program import EndToEndCall, Program, clock


@dataclass
class Index:
    """A corpus made ready to search."""

    value: Any
    """Whatever the adapter's `cosine_index` returned."""
    seconds: float
    """The time taken to upload the corpus and build the index."""


APPROXIMATE_INDEXES: dict[tuple[str, str | None], Index] = {}
"""The approximate indexes, by the corpus's file and the implementation. Two builds differ, so the
one whose answers were checked is kept to be timed."""


def _forget_finished_cases() -> None:
    """Free each index whose corpus's file has been deleted, which means that its use is over."""
    for corpus_path, implementation in list(APPROXIMATE_INDEXES):
        if not os.path.exists(corpus_path):
            del APPROXIMATE_INDEXES[corpus_path, implementation]


class SearchProgram(Program):
    """A program that searches an index. The operands are the queries and the corpus."""

    task: SearchTask
    resident_count = 1

    def __init__(
        self, adapter: Adapter, task: SearchTask, traits: messages.Traits | None = None
    ) -> None:
        self.index_method = adapter_method(adapter, task.INDEX_METHOD, task.implementation)
        super().__init__(adapter, task, traits)

    def load_function(self) -> Callable[..., Any]:
        search = adapter_method(self.adapter, self.task.SEARCH_METHOD, self.task.implementation)
        # These are the number of neighbours to find and, for an approximate search, the value of
        # its setting that trades speed for recall.
        options: list[int | float] = [self.task.k]
        if self.task.setting_value is not None:
            options.append(self.task.setting_value)
        return self.compile_unless_eager(lambda *operands: search(*operands, *options))

    def make_resident(self, operand: Operand) -> Any:
        return self._get_index(operand).value

    def _get_index(self, corpus: Operand, layout: str = "plain") -> Index:
        """Build an index of the corpus, unless it is an approximate one that is already built."""
        assert isinstance(corpus, Stored)
        _forget_finished_cases()
        if not self.task.approximation:
            return self._build_index(corpus, layout)
        key = corpus.path, self.task.implementation
        if key not in APPROXIMATE_INDEXES:
            APPROXIMATE_INDEXES[key] = self._build_index(corpus, layout)
        return APPROXIMATE_INDEXES[key]

    def _build_index(self, corpus: Stored, layout: str) -> Index:
        # The corpus is popped from a list so that no name holds its host copy during the build.
        hosts = [self.read(corpus, layout)]
        start = clock()
        index = self.index_method(self.upload(hosts.pop()))
        self.wait(index)
        return Index(index, clock() - start)

    def index_bytes(self, call: EndToEndCall, operands: messages.Operands) -> int | None:
        index, corpus = call.operands[-1], operands[-1]
        with suppress(Exception):  # a plugin's index may be an object of any kind
            size = self.adapter.index_size(index)
            if size is not None:
                return int(size)
            # An index of the corpus's own shape is its rows, scaled to unit length.
            if isinstance(corpus, Stored) and tuple(index.shape) == corpus.mapped().shape:
                return corpus.mapped().nbytes
        return None

    def run(self, operands: messages.Operands, layout: str = "plain") -> EndToEndCall:
        stored_queries, corpus = self.prepare_for(operands)
        queries = self.read(stored_queries, layout)
        assert isinstance(queries, np.ndarray)
        index = self._get_index(corpus, layout)
        return replace(self._search_in_batches(queries, index.value), index_s=index.seconds)

    def _search_in_batches(self, queries: Array, index: Any) -> EndToEndCall:
        """Search all the queries, and return the last call's record with the outputs of them all.

        Each call has as many queries as a timed call, because a library may use another algorithm
        for another number.
        """
        count = len(queries)
        size = self.task.queries_per_call or count
        if count == size:
            return self.end_to_end([queries], resident=[index])
        batches = []
        for start in range(0, count, size):
            rows = np.arange(start, start + size) % count  # the last batch wraps round
            call = self.end_to_end([queries[rows]], resident=[index])
            batches.append({name: array.copy() for name, array in call.outputs.items()})
        outputs = {}
        for name in batches[0]:
            outputs[name] = np.concatenate([batch[name] for batch in batches])[:count]
        return replace(call, outputs=outputs)
