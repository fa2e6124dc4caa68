"""An audit in sentences: which function fails on which input."""

import re
from collections.abc import Iterator

from harness.analysis.grouping import grouped
from harness.analysis.naming import owner
from harness.analysis.wording import Statement, Tone, listed
from harness.model.results import Finding, Results, Settings
from harness.model.units import counted

SAFE_NORMS = "Safe norms"
MOST_INPUTS = 8


def safe_range(topic: str, answer: str) -> str | None:
    """The range of norms that an answer gives. A function is right there, however short it is."""
    found = re.fullmatch(r"(\d\S* to \d\S*)( \(wrong\))?", answer)
    return found[1] if found and topic == SAFE_NORMS else None


def audited(finding: Finding) -> str:
    """The function, and whose it is unless its name says."""
    function, who = finding.function, owner(finding)
    if not function:
        return who
    return function if function.startswith(f"{who}.") else f"{function} in {who}"


def audit(results: Results) -> Iterator[Statement]:
    for topic, findings in grouped(results.findings, lambda finding: finding.topic).items():
        asked = [finding for finding in findings if finding.outcome != "unsupported"]
        ranges = [finding for finding in asked if safe_range(topic, finding.got)]
        checks = [finding for finding in asked if finding not in ranges]
        faults = [line for own in grouped(checks, audited).values() for line in _faults(own)]
        lines = [*map(_ranges, grouped(ranges, audited).values()), *faults]
        right = [
            who
            for who, own in grouped(checks, owner).items()
            if all(finding.outcome == "right" for finding in own)
        ]
        if right:
            lines.append(f"{listed(right)} {'passes' if len(right) == 1 else 'pass'} all.")
        tone: Tone = "warn" if faults else "plain" if ranges else "good" if right else "quiet"
        yield Statement(topic, "\n".join(lines) or "No contender supports this.", tone)


def _ranges(own: list[Finding]) -> str:
    spans = listed(f"{finding.got} in {finding.dtype}" for finding in own)
    return f"{audited(own[0])} is right for norms from {spans}."


def _faults(own: list[Finding]) -> Iterator[str]:
    who, checks = audited(own[0]), counted(len(own), "check")
    if wrong := [finding for finding in own if finding.outcome == "wrong"]:
        inputs = listed(
            (_input(alike, own) for alike in grouped(wrong, _kind).values()), MOST_INPUTS
        )
        yield f"{who} fails {len(wrong)} of {checks}: {inputs}.{_example(wrong)}"
    if errors := [finding for finding in own if finding.outcome == "error"]:
        yield f"{who} could not finish {len(errors)} of {checks}: {errors[0].got}"


def _kind(finding: Finding) -> str:
    """The question without its numbers, which differ by dtype."""
    return finding.question.partition(": ")[0]


def _input(wrong: list[Finding], own: list[Finding]) -> str:
    """With its dtypes, unless it fails in all that it was tried in."""
    kind = _kind(wrong[0])
    everywhere = len(wrong) == sum(_kind(finding) == kind for finding in own)
    return f"“{kind}”" if everywhere else f"“{kind}” ({', '.join(f.dtype for f in wrong)})"


def _example(wrong: list[Finding]) -> str:
    """One wrong number, in the default dtype if there is one. Longer answers are in the table."""
    for each in sorted(wrong, key=lambda finding: finding.dtype not in Settings().dtypes):
        if " " not in each.got + each.expected:
            operands = each.question.partition(": ")[2] or f"“{each.question}”"
            return f" For {operands} in {each.dtype} it gives {each.got}, not {each.expected}."
    return ""
