"""The first screen: a run in a few sentences."""

from collections.abc import Iterator

from harness.analysis import concerns
from harness.analysis.advice import advice
from harness.analysis.grouping import grouped
from harness.analysis.naming import owner
from harness.analysis.wording import Statement, Tone, listed
from harness.model.results import Results
from harness.model.units import counted


def answer(results: Results) -> list[Statement]:
    return [
        *concerns.alarms(results),
        *advice(results),
        *_audit(results),
        *concerns.agreement(results),
        *concerns.caveats(results),
    ]


def _audit(results: Results) -> Iterator[Statement]:
    for topic, findings in grouped(results.findings, lambda finding: finding.topic).items():
        sentences, right = [], []
        for who, own in grouped(findings, owner).items():
            outcomes = [finding.outcome for finding in own if finding.outcome != "unsupported"]
            faults = [
                f"{verb} {outcomes.count(outcome)} of {counted(len(outcomes), 'check')}"
                for outcome, verb in (("wrong", "fails"), ("error", "could not finish"))
                if outcome in outcomes
            ]
            if faults:
                sentences.append(f"{who} {listed(faults)}")
            elif outcomes:
                right.append(who)
        tone: Tone = "warn" if sentences else "good" if right else "quiet"
        if right:
            sentences.append(f"{listed(right)} {'passes' if len(right) == 1 else 'pass'} all")
        yield Statement(topic, f"{'; '.join(sentences) or 'No contender supports this'}.", tone)
