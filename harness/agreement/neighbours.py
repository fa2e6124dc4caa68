"""Checking a nearest-neighbour search, in which near-ties make more than one answer right.

For each query, a search returns the k rows of the *corpus* that have the largest cosine with it,
and those cosines, which are called *scores*. Rounding can swap two rows whose cosines are almost
equal, so the returned rows cannot simply be compared with the true ones. An answer passes if

1. each query has k distinct rows, in any order;
2. each score is within its tolerance of that row's true cosine; and
3. no row was left out that is nearer than a returned row by more than their two tolerances.

An *approximate* search may miss neighbours, so rule 3 does not apply to it, and it may return −1
for a row that it did not find. Its *recall* is measured instead: the share of the returned rows
that are as near as the true kth neighbour.

Besides the timed input, a search is checked on *probes*, which are inputs made to expose one fault.
The *exact probe* has cosines that need no rounding, and the *precision probe* shows how many
significand bits the search used. An *ulp* is one unit in the last place of a number.

A failure comes with a likely cause, and with the `Evidence` for that cause. From the weakest to the
strongest, that is a GUESS, a PATTERN typical of the cause, or a MATCH: the cause was seen directly,
or repeating the mistake reproduced the output.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.agreement import causes
from harness.agreement.outcome import (
    Evidence,
    Outcome,
    check_shape_and_dtype,
    describe_worst_element,
    error_over_tolerance,
    finite_max,
)
from harness.agreement.precision import bits_used, explain_lost_bits
from harness.agreement.products import Transform, unit_rows
from harness.agreement.random_projection import sample_rows
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Outputs, Stored, blocks

Tolerance = Callable[["ReferenceSearch", Array, Array, Array], Array]
"""Returns the error allowed in the scores of some (query, row) pairs. It takes the reference
search and three flat arrays: the pairs' query indices, their row indices and their true cosines."""

RECALL_QUERIES = 500  # by default, recall is measured on at most this many queries
RECALL_TIE = 1e-12  # in measuring recall, cosines this close count as equal
NOT_FOUND = -1  # the row that an approximate search returns in place of one that it did not find
MAX_QUOTED = 20  # the most rows that a message lists
WRONG_SCORE = "a score is not its row's cosine"


class ReferenceSearch:
    """The reference search: the true k nearest rows for some of the queries, in float64.

    `rows[i]` holds the neighbours of the query `query_indices[i]`, in no particular order, and
    `scores[i]` holds their cosines.
    """

    def __init__(self, queries: Stored, corpus: Stored, query_indices: Array, k: int) -> None:
        self.queries = queries
        self.corpus = corpus
        self.query_indices = query_indices
        self.k = k
        self.corpus_size, self.width = corpus.mapped().shape
        self.rows = np.zeros((len(query_indices), k), np.int64)
        self.scores = np.full((len(query_indices), k), -np.inf)
        # `blocks(count, width)` slices `count` rows of `width` elements, to bound the memory used.
        for corpus_block in blocks(self.corpus_size, self.width):
            unit_corpus = unit_rows(corpus.rows(corpus_block))
            for query_block in blocks(len(query_indices), max(len(unit_corpus), self.width)):
                scores = unit_rows(queries.rows(query_indices[query_block])) @ unit_corpus.T
                self._keep_nearest(query_block, scores, first_row=corpus_block.start)

    def _keep_nearest(self, query_block: slice, scores: Array, first_row: int) -> None:
        """Merge the `scores` of a block of the corpus into these queries' k nearest so far."""
        k = self.k
        block_size = scores.shape[1]
        best = np.argpartition(scores, -min(k, block_size), axis=1)[:, -k:]
        best_scores = np.take_along_axis(scores, best, axis=1)
        candidate_scores = np.hstack([self.scores[query_block], best_scores])
        candidate_rows = np.hstack([self.rows[query_block], best + first_row])
        kept = np.argpartition(candidate_scores, -k, axis=1)[:, -k:]
        self.rows[query_block] = np.take_along_axis(candidate_rows, kept, axis=1)
        self.scores[query_block] = np.take_along_axis(candidate_scores, kept, axis=1)

    def cosines(self, queries: Array, rows: Array, transform: Transform | None = None) -> Array:
        """Return the true cosine of each pair of indices (`queries[i]`, `rows[i]`).

        `transform`, if given, is applied to both unit vectors before they are multiplied.
        """
        cosines = np.empty(len(rows))
        for block in blocks(len(rows), self.width):
            unit_queries = unit_rows(self.queries.rows(queries[block]))
            unit_corpus = unit_rows(self.corpus.rows(rows[block]))
            if transform:
                cosines[block] = np.vecdot(transform(unit_queries), transform(unit_corpus))
            else:
                cosines[block] = np.vecdot(unit_queries, unit_corpus)
        return cosines

    def recalls(self, returned_rows: Array) -> Array:
        """Return the recall of each query in `query_indices`, given all the queries' answers."""
        rows = returned_rows[self.query_indices]
        queries = np.repeat(self.query_indices, rows.shape[1])
        # Row 0 stands in for a row that was not found. Its cosine is ignored below.
        cosines = self.cosines(queries, np.maximum(rows.ravel(), 0)).reshape(rows.shape)
        kth_cosine = self.scores.min(axis=1)[:, None]
        is_hit = (cosines >= kth_cosine - RECALL_TIE) & (rows >= 0)
        return np.asarray(np.mean(is_hit, axis=1))


@dataclass(frozen=True)
class _Answer:
    """An exact search's answer to the sampled queries. Each array is queries × k."""

    rows: Array
    scores: Array
    true_cosines: Array
    """The true cosines of the returned rows."""
    tolerance: Array
    """The absolute error allowed in each score."""


class NeighbourCheck:
    """Checks a search's rows and scores, by the rules in the module's docstring.

    Args:
        operands: The queries and the corpus.
        k: The number of neighbours of each query.
        dtype: The dtype that the scores must have.
        rng: Chooses the sampled queries.
        max_queries: Rules 2 and 3 are checked on at most this many queries.
        tolerance: Gives the error allowed in each score.
        unrounded: The queries and the corpus before they were rounded to `dtype`. Recall is
            measured against these. None means that it is not measured.
        reads_bits: Whether this is a precision probe, whose scores show the bits used.
        small: A mask of the rows that have a tiny norm, by which a search that adds an epsilon to
            its norms is recognised. None except in the exact probe. That probe's queries are the
            corpus's rows in order, repeated if need be, so the one mask serves for queries too.
        score_error: For an approximate search, how far its scores may be off beyond rounding.
            None means that the search is exact.
        recall_queries: Recall is measured on at most this many queries.
    """

    def __init__(
        self,
        operands: Sequence[Stored],
        k: int,
        dtype: Dtype,
        rng: np.random.Generator,
        max_queries: int,
        tolerance: Tolerance,
        unrounded: list[Stored] | None = None,
        reads_bits: bool = False,
        small: Array | None = None,
        score_error: float | None = None,
        recall_queries: int = RECALL_QUERIES,
    ) -> None:
        queries, corpus = operands[0], operands[1]
        self.query_count = len(queries.mapped())
        self.k = k
        self.dtype = dtype
        self.tolerance = tolerance
        self.reads_bits = reads_bits
        self.small = small
        self.score_error = score_error
        self.is_approximate = score_error is not None

        search = ReferenceSearch(
            queries, corpus, sample_rows(self.query_count, max_queries, rng), k
        )
        self.search = search
        self.query_grid = np.broadcast_to(search.query_indices[:, None], search.rows.shape)
        """The query's index for each of the sampled queries × k neighbours."""
        self.true_neighbour_tolerance = tolerance(
            search, self.query_grid.ravel(), search.rows.ravel(), search.scores.ravel()
        ).reshape(search.rows.shape)
        """The error allowed in the score of each true neighbour of the sampled queries."""

        self.recall_search: ReferenceSearch | None = None
        """The search of the unrounded operands, or None if recall is not measured."""
        if unrounded:
            recall_sample = sample_rows(self.query_count, recall_queries, rng)
            if unrounded == list(operands) and len(recall_sample) == len(search.query_indices):
                self.recall_search = search  # nothing was rounded, so the same search will do
            else:
                self.recall_search = ReferenceSearch(unrounded[0], unrounded[1], recall_sample, k)

    @property
    def method(self) -> str:
        """Describe what is checked, for the report."""
        if self.is_approximate:
            within = f"within {self.score_error:g}" if self.score_error else "but for rounding"
            return f"approximate: its recall, and each score its row's cosine {within}"
        sampled_count = len(self.search.query_indices)
        if sampled_count == self.query_count:
            queries = "every query"
        else:
            queries = f"{sampled_count:,} sampled queries of {self.query_count:,}"
        return f"{queries} against a float64 search, allowing near-ties"

    def comparable(self, outputs: Outputs) -> Array:
        """Return the sampled queries' scores, by which two searches are compared with each other.

        They are sorted, because neighbours may come in any order.
        """
        scores = list(outputs.values())[1]  # the outputs are the rows, then the scores
        return np.sort(scores.rows(self.search.query_indices), axis=1)

    def judge(self, outputs: Outputs) -> Outcome:
        """Check the two arrays' shapes and dtypes, then the rules, and measure the recall."""
        arrays = [output.mapped() for output in outputs.values()]
        if len(arrays) != 2 or arrays[0].dtype.kind not in "iu":
            return Outcome("it must return a tuple: the rows as integers, then their scores")
        rows, scores = arrays
        shape = (self.query_count, self.k)
        # Any integer type will do for the rows, so they are held to their own dtype.
        if form_problem := check_shape_and_dtype(rows, shape, rows.dtype):
            return form_problem
        if form_problem := check_shape_and_dtype(scores, shape, self.dtype.storage):
            return form_problem

        rows, scores = rows.astype(np.int64), scores.astype(np.float64)
        if invalid_rows := self._check_rows_are_valid(rows, scores):
            return invalid_rows

        sampled = self.search.query_indices
        if self.is_approximate:
            outcome = self._judge_approximate(rows[sampled], scores[sampled])
        else:
            outcome = self._judge_exact(rows[sampled], scores[sampled])
        if self.recall_search:
            recalls = self.recall_search.recalls(rows)
            outcome.recall = float(recalls.mean())
            outcome.recall_queries = len(recalls)
        return outcome

    def _check_rows_are_valid(self, rows: Array, scores: Array) -> Outcome | None:
        """Apply rule 1 to every query. Return the failure, or None if all of them pass."""
        corpus_size = self.search.corpus_size
        not_found = (rows == NOT_FOUND) & self.is_approximate
        is_invalid = (rows < 0) | (rows >= corpus_size) | ~np.isfinite(scores)
        has_invalid = (is_invalid & ~not_found).any(axis=1)
        # Rows that were not found get distinct numbers, so that they do not count as repeats.
        placeholders = corpus_size + np.arange(self.k)
        sorted_rows = np.sort(np.where(not_found, placeholders, rows), axis=1)
        has_repeat = (np.diff(sorted_rows, axis=1) == 0).any(axis=1)

        query_fails = has_invalid | has_repeat
        if not query_fails.any():
            return None
        query = int(np.argmax(query_fails))
        failure = (
            f"query {query} gives rows {rows[query][:MAX_QUOTED]}, "
            f"scores {scores[query][:MAX_QUOTED]}"
        )
        cause = "a neighbour is repeated, is not a row, or has no finite score"
        return Outcome(failure, cause, Evidence.MATCH)

    def _judge_approximate(self, rows: Array, scores: Array) -> Outcome:
        """Apply rule 2 to the rows that an approximate search found for the sampled queries."""
        is_found = rows >= 0
        queries, rows, scores = self.query_grid[is_found], rows[is_found], scores[is_found]
        true_cosines = self.search.cosines(queries, rows)
        rounding = self.tolerance(self.search, queries, rows, true_cosines)
        tolerance = rounding + (self.score_error or 0)
        errors = np.abs(scores - true_cosines)
        tolerance_used = error_over_tolerance(errors, tolerance)
        outcome = Outcome(error=finite_max(errors), bound_used=finite_max(tolerance_used))

        wrong_count = int((tolerance_used > 1).sum())
        if wrong_count:
            worst = tolerance_used.argmax()
            _, columns = np.nonzero(is_found)
            outcome.failure = describe_worst_element(
                wrong_count=wrong_count,
                checked_count=tolerance_used.size,
                total_count=self.query_count * self.k,
                position=(queries[worst], columns[worst]),
                got=scores[worst],
                expected=true_cosines[worst],
                tolerance=tolerance[worst],
            )
            outcome.cause, outcome.evidence = WRONG_SCORE, Evidence.PATTERN
        return outcome

    def _judge_exact(self, rows: Array, scores: Array) -> Outcome:
        """Apply rules 2 and 3 to an exact search's answer to the sampled queries."""
        answer = self._add_true_cosines(rows, scores)
        errors = np.abs(scores - answer.true_cosines)
        tolerance_used = error_over_tolerance(errors, answer.tolerance)
        outcome = Outcome(error=finite_max(errors), bound_used=finite_max(tolerance_used))

        if self.reads_bits:
            within_tolerance = bool((tolerance_used <= 1).all())
            outcome.bits = bits_used(scores, answer.true_cosines, self.dtype, within_tolerance)
        lost_bits_cause = explain_lost_bits(outcome.bits, self.dtype)
        if lost_bits_cause:
            # The scores have fewer bits than the dtype. The usual tolerance of a few ulp could let
            # them pass all the same, so they are held to correct rounding instead.
            half_ulp = self.dtype.eps * np.abs(answer.true_cosines) / 2
            answer = replace(answer, tolerance=half_ulp)
            tolerance_used = error_over_tolerance(errors, half_ulp)

        if (tolerance_used > 1).any():
            outcome.failure = self._describe_worst_score(answer, tolerance_used)
            outcome.cause, outcome.evidence = self._diagnose_scores(answer, tolerance_used > 1)
            # Lost bits are the cause to report, unless a known mistake matches the scores.
            if lost_bits_cause and outcome.evidence < Evidence.MATCH:
                outcome.cause, outcome.evidence = lost_bits_cause, Evidence.MATCH
        elif missed_neighbour := self._describe_missed_neighbour(answer):
            outcome.failure = missed_neighbour
            outcome.cause, outcome.evidence = "a wrong neighbour", Evidence.PATTERN
        return outcome

    def _pair_ids(self, rows: Array) -> Array:
        """Return one integer for each (query, row) pair, so that pairs can be treated as a set."""
        return np.asarray(self.query_grid * self.search.corpus_size + rows)

    def _add_true_cosines(self, rows: Array, scores: Array) -> _Answer:
        """Return the answer together with the true cosine and the tolerance of each score."""
        search = self.search
        true_cosines, tolerance = np.empty(rows.shape), np.empty(rows.shape)
        returned_pairs, true_pairs = self._pair_ids(rows), self._pair_ids(search.rows)

        # Most returned rows are true neighbours, for which both are already known.
        _, in_answer, in_search = np.intersect1d(returned_pairs, true_pairs, return_indices=True)
        true_cosines.flat[in_answer] = search.scores.flat[in_search]
        tolerance.flat[in_answer] = self.true_neighbour_tolerance.flat[in_search]

        is_other = ~np.isin(returned_pairs, true_pairs)
        other_queries, other_rows = self.query_grid[is_other], rows[is_other]
        other_cosines = search.cosines(other_queries, other_rows)
        true_cosines[is_other] = other_cosines
        tolerance[is_other] = self.tolerance(search, other_queries, other_rows, other_cosines)
        return _Answer(rows, scores, true_cosines, tolerance)

    def _describe_worst_score(self, answer: _Answer, tolerance_used: Array) -> str:
        """Return the message for a breach of rule 2."""
        sample, column = np.unravel_index(np.argmax(tolerance_used), tolerance_used.shape)
        return describe_worst_element(
            wrong_count=int((tolerance_used > 1).sum()),
            checked_count=tolerance_used.size,
            total_count=self.query_count * self.k,
            position=(self.search.query_indices[sample], column),
            got=answer.scores[sample, column],
            expected=answer.true_cosines[sample, column],
            tolerance=answer.tolerance[sample, column],
        )

    def _describe_missed_neighbour(self, answer: _Answer) -> str | None:
        """Return the message for a breach of rule 3, or None if there is none."""
        search = self.search
        was_returned = np.isin(self._pair_ids(search.rows), self._pair_ids(answer.rows))
        # The lowest score that a correct search could give each true neighbour that was left out.
        left_out_lowest = np.where(
            was_returned, -np.inf, search.scores - self.true_neighbour_tolerance
        )
        # The highest score that it could give each row that was returned.
        returned_highest = answer.true_cosines + answer.tolerance
        gaps = left_out_lowest.max(axis=1) - returned_highest.min(axis=1)
        failing_count = int((gaps > 0).sum())
        if not failing_count:
            return None

        worst = int(np.argmax(gaps))
        # Each of these is a (query, column) index into the arrays of queries × k.
        returned = worst, np.argmin(returned_highest[worst])
        left_out = worst, np.argmax(left_out_lowest[worst])
        return (
            f"query {search.query_indices[worst]} gives row {answer.rows[returned]} "
            f"(cosine {answer.true_cosines[returned]:.6g}) and leaves out row "
            f"{search.rows[left_out]} (cosine {search.scores[left_out]:.6g}); "
            f"{failing_count:,} of {len(answer.rows):,} queries fail"
        )

    def _diagnose_scores(self, answer: _Answer, wrong: Array) -> causes.Cause:
        """Return the likely cause of the errors in the scores that `wrong` marks."""
        without_last_term = self.search.cosines(
            self.query_grid.ravel(), answer.rows.ravel(), lambda vectors: vectors[:, :-1]
        )
        # Each mistake is a cause, with the scores that it would give. Those of convention are
        # negated scores, cosine distances and lost signs.
        mistakes = [
            (causes.LAST_TERM_MISSING, without_last_term.reshape(answer.rows.shape)),
            *causes.convention_mistakes(answer.true_cosines, is_cosine=True),
        ]
        mistake = causes.find_matching_mistake(answer.scores, answer.true_cosines, mistakes)
        if mistake:
            return mistake, Evidence.MATCH
        if self.small is not None:
            involves_tiny_row = self.small[self.query_grid] | self.small[answer.rows]
            cause, evidence = causes.diagnose_norm_epsilon(
                answer.scores, answer.true_cosines, wrong, involves_tiny_row
            )
            if cause:
                return cause, evidence
        return WRONG_SCORE, Evidence.GUESS
