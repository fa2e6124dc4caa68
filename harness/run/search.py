"""The steps that tune an approximate search, and hold it to --min-recall.

A search's *recall* is the share of the true nearest rows that it finds. An approximate search has
one setting that trades speed for recall. That is tuned on half of the queries, and the recall is
then measured on the other half, so that the choice does not flatter it.

A *cell* is one implementation run on one input, and a *step* is one stage of measuring it. The
*corpus* is the rows that are searched. A cell's `task` tells its framework's process what to run.
"""

import math
from dataclasses import replace

from harness.agreement.neighbours import NeighbourCheck
from harness.run.cell import Measurement
from harness.run.remote_cell import RemoteCell
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate
from harness.wire.tasks import Approximation, SearchTask

FEWEST_QUERIES = 10
# Tuning aims this many standard errors of one half's recall above the target, which is two standard
# errors of the difference between the halves. With no margin, a setting that only just reaches the
# target would miss it on the other half every second time.
MARGIN = 2 * math.sqrt(2)


def tune(cell: Measurement) -> Measurement:
    """Choose the setting of an approximate search, and put it in the cell's task."""
    remote, task = cell.remote, cell.remote.task
    if not isinstance(task, SearchTask) or not task.approximation:
        return cell
    approximation = task.approximation
    queries = remote.case.queries
    query_count = queries.values.shape[0] if queries else remote.case.shape[0]
    if query_count < FEWEST_QUERIES:
        raise Failure(
            "unsupported", f"its recall cannot be told from under {FEWEST_QUERIES} queries"
        )
    notes = []
    if not queries:
        notes.append(
            "its queries are rows of the corpus, which flatters its recall: give --queries"
        )
    cell = replace(cell, notes=notes)
    if not approximation.values:  # the values to try for its setting, cheapest first
        return cell
    value = _choose_setting(remote, task, approximation)
    remote.task = replace(task, setting_value=value)
    return replace(cell, tuned=f"{approximation.setting}={value}")


def _choose_setting(
    remote: RemoteCell, task: SearchTask, approximation: Approximation
) -> int | float:
    """Return the cheapest value that reaches --min-recall, or else the one with the best recall."""
    tuning_half = remote.reference.recall_check(remote.key.dtype, approximation, half=0)
    check = tuning_half.check
    assert isinstance(check, NeighbourCheck) and check.recall_search
    target = remote.run.settings.min_recall or 0
    best_value, best_recall = approximation.values[0], -1.0
    for value in approximation.values:
        trial = replace(task, setting_value=value)
        request = Evaluate(trial, tuning_half.operands, remote.reference.new_stem())
        outputs = remote.ask(request, calls=2)  # `calls` is the time limit, in units of --timeout
        if check.judge(outputs).failure:
            return value  # it is plain wrong, which the checks on the other half will report
        neighbours = next(iter(outputs.values())).read()
        recalls = check.recall_search.recalls(neighbours)  # one for each query
        recall = float(recalls.mean())
        if recall - MARGIN * recalls.std() / math.sqrt(len(recalls)) >= target:
            return value
        if recall > best_recall:
            best_value, best_recall = value, recall
    return best_value


def require_recall(cell: Measurement) -> Measurement:
    """Raise Failure for an approximate search whose recall is under --min-recall.

    An exact search can fall short too, because recall is measured against the data before it was
    rounded to the dtype. That gets only a note.
    """
    target = cell.remote.run.settings.min_recall
    recall = cell.agreement.recall if cell.agreement else None
    if not target or recall is None or recall >= target:
        return cell
    shortfall = f"its recall is {recall:.2%}, under --min-recall {target:g}"
    if not cell.remote.approximation:
        return replace(cell, notes=[*cell.notes, f"it is exact in its dtype, but {shortfall}"])
    if cell.tuned:
        shortfall += f", at {cell.tuned}"
    raise Failure("unsupported", shortfall)
