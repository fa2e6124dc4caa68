"""The steps that tune an approximate search, and hold it to --min-recall."""

import math
from dataclasses import replace

from harness.agreement.neighbours import NeighbourCheck
from harness.run.cell import Measurement
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate
from harness.wire.tasks import SearchTask

FEWEST_QUERIES = 10
# Two standard errors of the difference between the halves. With no margin, a setting that only just
# reaches the target would miss it on the other half every second time.
MARGIN = 2 * math.sqrt(2)


def tune(cell: Measurement) -> Measurement:
    """To the cheapest value that reaches the target on half of the queries."""
    remote, task = cell.remote, cell.remote.task
    if not (isinstance(task, SearchTask) and (how := task.approximation)):
        return cell
    asked = remote.case.queries
    if (asked.values.shape[0] if asked else remote.case.shape[0]) < FEWEST_QUERIES:
        raise Failure(
            "unsupported", f"its recall cannot be told from under {FEWEST_QUERIES} queries"
        )
    notes = ["its queries are rows of the corpus, which flatters its recall: give --queries"]
    cell = replace(cell, notes=[] if asked else notes)
    if not how.values:
        return cell
    half = remote.reference.recall_check(remote.key.dtype, how, half=0)
    assert isinstance(half.check, NeighbourCheck) and half.check.ideal
    target = remote.run.settings.min_recall or 0
    reaching, best, most = None, how.values[0], -1.0
    for value in how.values:
        trial = replace(task, setting_value=value)
        outputs = remote.ask(Evaluate(trial, half.operands, remote.reference.stem()), 2)
        if half.check.judge(outputs).failure:  # which the other half will show too
            reaching = value
            break
        recalls = half.check.ideal.recalls(next(iter(outputs.values())).read())
        recall = float(recalls.mean())
        if recall > most:
            best, most = value, recall
        if recall - MARGIN * recalls.std() / math.sqrt(len(recalls)) >= target:
            reaching = value
            break
    value = best if reaching is None else reaching
    remote.task = replace(task, setting_value=value)
    return replace(cell, tuned=f"{how.setting}={value}")


def require_recall(cell: Measurement) -> Measurement:
    found, target = cell.agreement, cell.remote.run.settings.min_recall
    if not (target and found and found.recall is not None and found.recall < target):
        return cell
    text = f"its recall is {found.recall:.2%}, under --min-recall {target:g}"
    if cell.remote.approximation:
        raise Failure("unsupported", text + f", at {cell.tuned}" * bool(cell.tuned))
    return replace(cell, notes=[*cell.notes, f"it is exact in its dtype, but {text}"])
