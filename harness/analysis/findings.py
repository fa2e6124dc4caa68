"""An audit's findings in sentences: which function fails on which input.

An audit tries each contender (a framework) on inputs whose answers are known. A *finding* is one
such question with the answer that it got, and its *topic* is the heading that it goes under. The
question has the form "kind of input: operands". The operands are the input's values. They are
optional, and may differ by dtype.
"""

import re
from collections.abc import Iterator

from harness.analysis.grouping import grouped
from harness.analysis.naming import contender_name
from harness.analysis.wording import Statement, Tone, listed
from harness.model.results import Finding, Results, Settings
from harness.model.units import counted

SAFE_NORMS = "Safe norms"  # the topic whose answers are ranges of norms, instead of pass or fail
MOST_INPUTS = 8  # how many failing inputs are listed for one function


def safe_range(topic: str, answer: str) -> str | None:
    """Return the range of norms in a SAFE_NORMS answer, such as "1e-19 to 1e19", or else None.

    The audited cosine is right for vectors whose norms are in that range. An answer is marked
    "(wrong)" if the range does not cover all the norms that were tried, and is still returned.
    """
    if topic != SAFE_NORMS:
        return None
    match = re.fullmatch(r"(\d\S* to \d\S*)( \(wrong\))?", answer)
    return match[1] if match else None


def audited_function_name(finding: Finding) -> str:
    """Name the audited function, with its contender unless the function's name starts with it."""
    contender = contender_name(finding)
    if not finding.function:
        return contender
    if finding.function.startswith(f"{contender}."):
        return finding.function
    return f"{finding.function} in {contender}"


def audit(results: Results) -> Iterator[Statement]:
    """Yield a statement for each topic of an audit."""
    for topic, findings in grouped(results.findings, lambda finding: finding.topic).items():
        yield _summarise_topic(topic, findings)


def _summarise_topic(topic: str, findings: list[Finding]) -> Statement:
    """Give a topic's safe ranges, then its faults, then the contenders that pass every check."""
    supported = [finding for finding in findings if finding.outcome != "unsupported"]
    ranges = [finding for finding in supported if safe_range(topic, finding.got)]
    checks = [finding for finding in supported if not safe_range(topic, finding.got)]

    range_lines = [
        _describe_ranges(group) for group in grouped(ranges, audited_function_name).values()
    ]
    fault_lines: list[str] = []
    for group in grouped(checks, audited_function_name).values():
        fault_lines += _describe_faults(group)
    passing = []
    for contender, group in grouped(checks, contender_name).items():
        if all(finding.outcome == "right" for finding in group):
            passing.append(contender)

    lines = range_lines + fault_lines
    if passing:
        verb = "passes" if len(passing) == 1 else "pass"
        lines.append(f"{listed(passing)} {verb} all.")
    if not lines:
        return Statement(topic, "No contender supports this.", "quiet")
    tone: Tone = "good"
    if fault_lines:
        tone = "warn"
    elif range_lines:
        tone = "plain"
    return Statement(topic, "\n".join(lines), tone)


def _describe_ranges(findings: list[Finding]) -> str:
    """Say for which norms one function is right, in each dtype."""
    spans = listed(f"{finding.got} in {finding.dtype}" for finding in findings)
    return f"{audited_function_name(findings[0])} is right for norms from {spans}."


def _describe_faults(findings: list[Finding]) -> Iterator[str]:
    """Yield a line on one function's wrong answers and a line on its errors, if it has them."""
    function = audited_function_name(findings[0])
    checks = counted(len(findings), "check")
    wrong = [finding for finding in findings if finding.outcome == "wrong"]
    errors = [finding for finding in findings if finding.outcome == "error"]
    if wrong:
        inputs = [_name_input(group, findings) for group in grouped(wrong, _input_kind).values()]
        line = f"{function} fails {len(wrong)} of {checks}: {listed(inputs, MOST_INPUTS)}."
        example = _example(wrong)
        yield f"{line} {example}" if example else line
    if errors:
        yield f"{function} could not finish {len(errors)} of {checks}: {errors[0].got}"


def _input_kind(finding: Finding) -> str:
    """Return a finding's question without its operands."""
    kind, _, _ = finding.question.partition(": ")
    return kind


def _name_input(wrong: list[Finding], all_findings: list[Finding]) -> str:
    """Name the kind of input that the `wrong` findings share.

    The failing dtypes are added, unless the function fails in every dtype that was tried.
    """
    kind = _input_kind(wrong[0])
    tried = [finding for finding in all_findings if _input_kind(finding) == kind]
    if len(wrong) == len(tried):
        return f"“{kind}”"
    dtypes = ", ".join(finding.dtype for finding in wrong)
    return f"“{kind}” ({dtypes})"


def _example(wrong: list[Finding]) -> str | None:
    """Return a sentence that quotes one wrong number, in the default dtype if possible.

    Return None if no answer is a single number. Longer answers are left to the report's table.
    """
    default_dtypes = Settings().dtypes
    default_first = sorted(wrong, key=lambda finding: finding.dtype not in default_dtypes)
    for finding in default_first:
        got, expected = finding.got, finding.expected
        if " " not in got and " " not in expected:  # an answer without a space is a single value
            _, _, operands = finding.question.partition(": ")
            subject = operands or f"“{finding.question}”"
            return f"For {subject} in {finding.dtype} it gives {got}, not {expected}."
    return None
