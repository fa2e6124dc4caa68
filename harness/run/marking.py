"""From the outcomes of a cell's checks to its record and, if any failed, one reason."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.agreement.outcome import Evidence, Outcome, Outputs
from harness.dtypes import Dtype
from harness.results import Agreement
from harness.worker.protocol import Failure
from harness.workloads.base import Question

TITLES = {
    "bound": "against the error bound",
    "exact": "in the exact probe",
    "precision": "in the precision probe",
    "last": "in the last timed output",
}


@dataclass
class Answer:
    name: str
    outputs: Outputs
    outcome: Outcome


def _same(ours: Outputs, theirs: Outputs) -> bool:
    return ours.keys() == theirs.keys() and all(
        filecmp.cmp(ours[name].path, theirs[name].path, shallow=False) for name in ours
    )


def mark(name: str, question: Question, outputs: Outputs, earlier: Sequence[Answer]) -> Answer:
    outcome = question.check.judge(outputs)
    if outcome.failure:
        # The first output may itself be left over from another case, and so be wrong.
        sources = [each for each in earlier if each is earlier[0] or not each.outcome.failure]
        if any(_same(each.outputs, outputs) for each in sources):
            outcome.cause = "a stale result: it returned its output for earlier inputs again"
            outcome.evidence = Evidence.MATCH
        elif name == "last":
            detail = f": {outcome.cause}" if outcome.cause else ""
            outcome.cause = f"right at first and wrong later{detail}"
    return Answer(name, outputs, outcome)


def agreement(method: str, answers: Sequence[Answer]) -> Agreement:
    first = answers[0].outcome
    checks: dict[str, bool] = {}
    for answer in answers:
        checks[answer.name] = checks.get(answer.name, True) and not answer.outcome.failure
    return Agreement(
        method=method,
        error=first.error,
        error_eps=first.error_eps,
        bound_used=first.bound_used,
        bits=min((a.outcome.bits for a in answers if a.outcome.bits is not None), default=None),
        checks=checks,
        recall=first.recall,
    )


def require_right(answers: Sequence[Answer], dtype: Dtype, command: str) -> None:
    if failed := [answer for answer in answers if answer.outcome.failure]:
        best = max(failed, key=lambda answer: answer.outcome.evidence).outcome
        cause = f"{best.cause}. " if best.cause else ""
        raise Failure(
            "mismatch",
            f"{cause}Wrong {TITLES[failed[0].name]}: {failed[0].outcome.failure}. "
            f"Reproduce with: {command}",
        )
    for answer in answers:
        if answer.outcome.unsupported:
            raise Failure("unsupported", answer.outcome.unsupported)
    read = [answer.outcome.bits for answer in answers if answer.name == "precision"]
    if dtype.precision == "tf32" and read:
        if not any(read):
            raise Failure("unsupported", "this shape is too small to show whether TF32 is used")
        if min(filter(None, read)) == dtype.storage_bits:
            raise Failure("unsupported", "at this shape it computes in full float32, not in TF32")


def discard(answer: Answer) -> None:
    for output in answer.outputs.values():
        Path(output.path).unlink()
