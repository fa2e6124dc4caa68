"""Timing a search that takes a few queries at a time.

A service gets other queries in every call. Repeating the same few would keep their part of the
index in the CPU's caches, so the queries are split into groups, and each call gets the next group.

A search has two "operands" (inputs): the queries and the index. A "turn" is one timed sample. Its
calls get either the "same" operands, already on the device, or "unseen" ones, which are uploaded
anew with slightly changed values. An "end-to-end" call also times the upload and the download.
A `Batch` holds the total time of some consecutive calls.
"""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any

from harness.wire.arrays import Stored
from harness.wire.messages import CallTimes, Renewal, TakeTurn
from harness.worker.operands import Operands
from harness.worker.timer import Batch, Timer

# The groups are all kept on the device. If they exceed either limit, only every nth is used.
MOST_GROUPS = 4096
MOST_BYTES = 2**26
LEAST_GROUP_LIMIT = 2  # MOST_BYTES never lowers the limit on the number of groups below this
QUERIES, INDEX = 0, 1  # the positions of a search's operands


class RotatingTimer(Timer):
    """A timer whose turns and end-to-end calls go round the groups of queries.

    All its other calls use the first group. That matters to `remembering`, which compares the times
    of two calls to see whether a function caches its results. If they searched different groups,
    the CPU's caches could explain a difference.
    """

    def __init__(self, source: Operands, output_bytes: int, queries: Stored) -> None:
        """Split `queries`, which holds them all, into groups of the size of the first operand.

        `source` supplies the operands, and `output_bytes` is the size of the largest output.
        """
        super().__init__(source, output_bytes)
        first_group_file = source.files[QUERIES]
        assert isinstance(first_group_file, Stored)
        first_group = first_group_file.mapped()
        all_queries = queries.mapped()
        size = len(first_group)
        starts = range(0, len(all_queries) - size + 1, size)
        most_groups = max(min(MOST_GROUPS, MOST_BYTES // first_group.nbytes), LEAST_GROUP_LIMIT)
        stride = math.ceil(len(starts) / most_groups)
        self.groups = [all_queries[start : start + size] for start in starts[::stride]]
        self.host_groups = cycle(self.groups)
        """The endless series of groups for calls that upload their own operands."""
        self.device_groups: Iterator[Any] | None = None
        """The same series on the device, for the timed loop. None until a turn needs it."""
        self.is_rotating = False

    @contextmanager
    def _rotating(self) -> Iterator[None]:
        """Rotate the queries within this context, and then go back to the first group.

        An array put in `source.substitutes[QUERIES]` is used in place of the first group's file.
        """
        self.is_rotating = True
        try:
            yield
        finally:
            self.source.substitutes.clear()
            self.is_rotating = False
            self.last_result = None  # only a result for the first group can be checked

    def bound_call(self) -> Callable[[], Any]:
        """Return the call to time. While rotating, each call of it searches the next group."""
        if not (self.is_rotating and self.device_groups):
            return super().bound_call()
        search = self.source.program.function
        next_group = partial(next, self.device_groups)
        index = self.operands[INDEX]
        return lambda: search(next_group(), index)

    def time_end_to_end(self, rng: random.Random) -> CallTimes:
        with self._rotating():
            self.source.substitutes[QUERIES] = next(self.host_groups)
            return super().time_end_to_end(rng)

    def _sample_on_same(self, request: TakeTurn, rng: random.Random) -> list[Batch]:
        """Take a turn whose calls go round groups that were uploaded beforehand."""
        if self.device_groups is None:
            # The groups are views of one array, usually a mapped file, so each is copied first.
            upload = self.source.program.upload
            self.device_groups = cycle([upload(group.copy()) for group in self.groups])
        with self._rotating():
            return super()._sample_on_same(request, rng)

    def _sample_on_unseen(self, rng: random.Random, renewal: Renewal) -> list[Batch]:
        """Take a turn in which the next group is uploaded for each call, by `call_on_unseen`."""
        self.device_groups = None  # or `bound_call` would search these, and not the new upload
        with self._rotating():
            return super()._sample_on_unseen(rng, renewal)

    def call_on_unseen(self, rng: random.Random, renewal: Renewal = "unseen") -> Batch:
        if self.is_rotating:
            self.source.substitutes[QUERIES] = next(self.host_groups)
        return super().call_on_unseen(rng, renewal)
