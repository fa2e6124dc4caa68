"""Checking nearest neighbours, where near-ties make more than one answer right."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.agreement import causes
from harness.agreement.outcome import Evidence, Outcome, finite_max, share, worst_of, wrong_form
from harness.agreement.precision import bits_used, explain_bits
from harness.agreement.products import Transform, unit_rows
from harness.agreement.random_projection import sample_rows
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Outputs, Stored, blocks

Tolerance = Callable[["Search", Array, Array, Array], Array]
"""From a search, the queries and rows of some pairs, and their true scores."""

RECALL_QUERIES = 500


class Search:
    """The true k nearest rows of some of the queries, in float64."""

    def __init__(self, queries: Stored, corpus: Stored, index: Array, k: int) -> None:
        self.queries, self.corpus, self.index = queries, corpus, index
        self.count, self.width = corpus.mapped().shape
        self.rows = np.zeros((len(index), k), np.int64)
        self.scores = np.full((len(index), k), -np.inf)
        for part in blocks(self.count, self.width):
            unit = unit_rows(corpus.rows(part))
            for some in blocks(len(index), max(len(unit), self.width)):
                scores = unit_rows(queries.rows(index[some])) @ unit.T
                best = np.argpartition(scores, -min(k, len(unit)), axis=1)[:, -k:]
                merged = np.hstack([self.scores[some], np.take_along_axis(scores, best, 1)])
                kept = np.argpartition(merged, -k, axis=1)[:, -k:]
                rows = np.hstack([self.rows[some], best + part.start])
                self.rows[some] = np.take_along_axis(rows, kept, 1)
                self.scores[some] = np.take_along_axis(merged, kept, 1)

    def cosines(self, queries: Array, rows: Array, size: Transform | None = None) -> Array:
        """Of each query with its row, with `size` applied to the values of both unit rows."""
        result = np.empty(len(rows))
        for part in blocks(len(rows), self.width):
            left = unit_rows(self.queries.rows(queries[part]))
            right = unit_rows(self.corpus.rows(rows[part]))
            result[part] = np.vecdot(*((size(left), size(right)) if size else (left, right)))
        return result

    def recalls(self, found: Array) -> Array:
        """For each query, the share of `found` that are as near as the kth true neighbour."""
        rows = found[self.index]
        scores = self.cosines(np.repeat(self.index, rows.shape[1]), np.maximum(rows.ravel(), 0))
        near = scores.reshape(rows.shape) >= self.scores.min(1)[:, None] - 1e-12  # ties count
        return np.asarray(np.mean(near & (rows >= 0), axis=1))


class NeighbourCheck:
    """Each score must be right, and no row left out may be surely nearer than one returned."""

    def __init__(
        self,
        operands: Sequence[Stored],
        k: int,
        dtype: Dtype,
        rng: np.random.Generator,
        most_queries: int,
        tolerance: Tolerance,
        unrounded: list[Stored] | None = None,
        reads_bits: bool = False,
        small: Array | None = None,
        score_error: float | None = None,
        recall_queries: int = RECALL_QUERIES,
    ) -> None:
        """`unrounded` operands give the recall. `small` marks a probe's rows of tiny norm.

        With `score_error` it is approximate: it may miss rows, and its scores be so far off.
        """
        self.score_error = score_error
        count = len(operands[0].mapped())
        self.shape, self.dtype = (count, k), dtype
        self.tolerance, self.reads_bits, self.small = tolerance, reads_bits, small
        index = sample_rows(count, most_queries, rng)
        self.search = search = Search(operands[0], operands[1], index, k)
        self.asked = np.broadcast_to(search.index[:, None], search.rows.shape)
        allowed = tolerance(search, self.asked.ravel(), search.rows.ravel(), search.scores.ravel())
        self.allowed = allowed.reshape(search.rows.shape)
        self.ideal = None
        if unrounded:
            index = sample_rows(count, recall_queries, rng)
            same = unrounded == [*operands] and len(index) == len(search.index)
            self.ideal = search if same else Search(unrounded[0], unrounded[1], index, k)
        checked = len(search.index)
        which = "every query" if checked == count else f"{checked:,} sampled queries of {count:,}"
        self.method = f"{which} against a float64 search, allowing near-ties"
        if score_error is not None:
            within = f"within {score_error:g}" if score_error else "but for rounding"
            self.method = f"approximate: its recall, and each score its row's cosine {within}"

    def comparable(self, outputs: Outputs) -> Array:
        return np.sort(list(outputs.values())[1].rows(self.search.index), axis=1)

    def judge(self, outputs: Outputs) -> Outcome:
        arrays = [output.mapped() for output in outputs.values()]
        if len(arrays) != 2 or arrays[0].dtype.kind not in "iu":
            return Outcome("it must return a tuple: the rows as integers, then their scores")
        found, scores = arrays
        if wrong := wrong_form(found, self.shape, found.dtype):
            return wrong
        if wrong := wrong_form(scores, self.shape, self.dtype.storage):
            return wrong
        found, scores = found.astype(np.int64), scores.astype(np.float64)
        absent = (found == -1) & (self.score_error is not None)
        ordered = np.sort(np.where(absent, self.search.count + np.arange(self.shape[1]), found), 1)
        outside = (found < 0) | (found >= self.search.count) | ~np.isfinite(scores)
        faulty = (outside & ~absent).any(axis=1) | (np.diff(ordered, axis=1) == 0).any(axis=1)
        if faulty.any():
            query = int(np.argmax(faulty))
            failure = f"query {query} gives rows {found[query][:20]}, scores {scores[query][:20]}"
            cause = "a neighbour is repeated, is not a row, or has no finite score"
            return Outcome(failure, cause, Evidence.MATCH)
        compare = self.compare if self.score_error is None else self.compare_scores
        outcome = compare(found[self.search.index], scores[self.search.index])
        if self.ideal:
            recalls = self.ideal.recalls(found)
            outcome.recall, outcome.recall_queries = float(recalls.mean()), len(recalls)
        return outcome

    def compare_scores(self, found: Array, scores: Array) -> Outcome:
        places = np.nonzero(found >= 0)
        queries, rows, got = self.asked[places], found[places], scores[places]
        truth = self.search.cosines(queries, rows)
        allowed = self.tolerance(self.search, queries, rows, truth) + (self.score_error or 0)
        used = share(errors := np.abs(got - truth), allowed)
        outcome = Outcome(error=finite_max(errors), bound_used=finite_max(used))
        if wrong := int((used > 1).sum()):
            at, total = used.argmax(), self.shape[0] * self.shape[1]
            figures = (queries[at], places[1][at]), got[at], truth[at], allowed[at]
            outcome.failure = worst_of(wrong, used.size, total, *figures)
            outcome.cause, outcome.evidence = "a score is not its row's cosine", Evidence.PATTERN
        return outcome

    def compare(self, found: Array, scores: Array) -> Outcome:
        search = self.search
        true_pairs, pairs = (self.asked * search.count + rows for rows in (search.rows, found))
        _, ours, theirs = np.intersect1d(pairs, true_pairs, return_indices=True)
        truth, allowed = np.empty(found.shape), np.empty(found.shape)
        truth.flat[ours], allowed.flat[ours] = search.scores.flat[theirs], self.allowed.flat[theirs]
        other = ~np.isin(pairs, true_pairs)
        truth[other] = search.cosines(self.asked[other], found[other])
        allowed[other] = self.tolerance(search, self.asked[other], found[other], truth[other])

        errors = np.abs(scores - truth)
        used = share(errors, allowed)
        outcome = Outcome(error=finite_max(errors), bound_used=finite_max(used))
        if self.reads_bits:
            outcome.bits = bits_used(scores, truth, self.dtype, bool((used <= 1).all()))
        if few := explain_bits(outcome.bits, self.dtype):  # even if within a cosine's few ulp
            allowed = self.dtype.eps * np.abs(truth) / 2
            used = share(errors, allowed)
        # The least that each missing true neighbour could have been computed as.
        missing = np.where(np.isin(true_pairs, pairs), -np.inf, search.scores - self.allowed)
        passed_over = missing.max(axis=1) - (truth + allowed).min(axis=1)
        if (used > 1).any():
            at = np.unravel_index(np.argmax(used), used.shape)
            counts = int((used > 1).sum()), used.size, self.shape[0] * self.shape[1]
            place = search.index[at[0]], at[1]
            outcome.failure = worst_of(*counts, place, scores[at], truth[at], allowed[at])
            outcome.cause, outcome.evidence = self.cause(found, scores, truth, used > 1)
            if few and outcome.evidence < Evidence.MATCH:
                outcome.cause, outcome.evidence = few, Evidence.MATCH
        elif (passed_over > 0).any():
            query = int(np.argmax(passed_over))
            kept, left = np.argmin((truth + allowed)[query]), np.argmax(missing[query])
            outcome.failure = (
                f"query {search.index[query]} gives row {found[query, kept]} (cosine "
                f"{truth[query, kept]:.6g}) and leaves out row {search.rows[query, left]} (cosine "
                f"{search.scores[query, left]:.6g}); {int((passed_over > 0).sum()):,} of "
                f"{len(found):,} queries fail"
            )
            outcome.cause, outcome.evidence = "a wrong neighbour", Evidence.PATTERN
        return outcome

    def cause(self, found: Array, scores: Array, truth: Array, wrong: Array) -> causes.Cause:
        short = self.search.cosines(self.asked.ravel(), found.ravel(), lambda unit: unit[:, :-1])
        mistakes = [
            (causes.SHORT_SUM, short.reshape(found.shape)),
            *causes.conventions(truth, True),
        ]
        if mistake := causes.matching(scores, truth, mistakes):
            return mistake, Evidence.MATCH
        if self.small is not None:
            small = self.small[self.asked] | self.small[found]
            guarded, strength = causes.epsilon(scores, truth, wrong, small)
            if guarded:
                return guarded, strength
        return "a score is not its row's cosine", Evidence.GUESS
