"""An audit's findings: for each topic, the true value beside each framework's."""

from dataclasses import replace

from harness.analysis.findings import SAFE_NORMS, audited, safe_range
from harness.analysis.grouping import grouped
from harness.analysis.naming import owner
from harness.analysis.wording import Tone, listed
from harness.model.results import Finding, Results
from harness.views.table import Entry, Table, table

_TONES: dict[str, Tone] = {
    "right": "plain",
    "wrong": "bad",
    "unsupported": "quiet",
    "error": "warn",
}


def findings(results: Results) -> list[Table]:
    topics = grouped(results.findings, lambda finding: finding.topic)
    return [_topic(topic, found) for topic, found in topics.items()]


def outcome(finding: Finding) -> Entry:
    """A word goes with the colour, which a pipe or a reader may not see."""
    if norms := safe_range(finding.topic, finding.got):
        return Entry(norms)
    texts = {"right": finding.got, "unsupported": "unsupported"}
    text = texts.get(finding.outcome, f"{finding.got} ({finding.outcome})")
    return Entry(text, tone=_TONES[finding.outcome])


def _topic(topic: str, found: list[Finding]) -> Table:
    # A column that would only ever say "unsupported" is a line under the table.
    everyone = grouped(found, owner)
    idle = [who for who, own in everyone.items() if {f.outcome for f in own} == {"unsupported"}]
    columns = [who for who in everyone if who not in idle]
    why = grouped(idle, lambda who: everyone[who][0].got)
    notes = [f"Unsupported in {listed(who)}: {reason}." for reason, who in why.items()]
    if functions := [audited(finding) for finding in found if finding.function]:
        notes.insert(0, f"Audited: {listed(functions, len(functions))}.")
    rows = []
    for (question, dtype, expected), asked in grouped(found, _question).items():
        answers = {owner(finding): outcome(finding) for finding in asked}
        rows.append([question, dtype, expected, *map(answers.get, columns), _recipes(asked)])
    rivals = [*columns, "safe recipe"]
    headers = ["question", "dtype", "tried" if topic == SAFE_NORMS else "true", *rivals]
    return replace(table(topic, headers, rows, " ".join(notes), grouped=True), rivals=rivals)


def _question(finding: Finding) -> tuple[str, str, str]:
    return finding.question, finding.dtype, finding.expected


def _recipes(asked: list[Finding]) -> str:
    """What the adapters' own code gave: once, if they all gave the same."""

    def answer(finding: Finding) -> str:
        return safe_range(finding.topic, got := finding.adapter_got or "") or got

    values = grouped((each for each in asked if each.adapter_got), answer)
    if len(values) == 1:
        return next(iter(values))
    return "; ".join(f"{value} in {listed(map(owner, own))}" for value, own in values.items())
