"""An audit's findings in sentences: which function fails on which input.

An audit tries each contender (a framework) on inputs whose answers are known. A *finding* is one
such question with the answer that it got, and its *topic* is the heading that it goes under. The
question has the form "kind of input: operands". The operands are the input's values. They are
optional, and may differ by dtype.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.analysis.claims import Claim
from harness.analysis.grouping import grouped
from harness.analysis.naming import Names, contender_name
from harness.analysis.wording import Statement, Tone, listed
from harness.model.results import Finding, Results, Settings
from harness.model.units import counted

SAFE_NORMS = "Safe norms"  # the topic whose answers are ranges of norms, instead of pass or fail
SAME_BITS = "Same bits"  # the topic that asks whether answers repeat, and not if they are right
MOST_INPUTS = 8  # how many failing inputs are listed for one function


@dataclass(frozen=True)
class AuditFaults(Claim):
    """An audit's answers to the questions that have one true answer, by how they came out."""

    right: list[Finding]
    wrong: list[Finding]
    errors: list[Finding]


def audit_faults(results: Results) -> AuditFaults:
    """Sort an audit's findings, less those on ranges of norms and on repeatability."""
    judged = [each for each in results.findings if each.topic not in (SAFE_NORMS, SAME_BITS)]
    return AuditFaults(
        right=[finding for finding in judged if finding.outcome == "right"],
        wrong=[finding for finding in judged if finding.outcome == "wrong"],
        errors=[finding for finding in results.findings if finding.outcome == "error"],
    )


def is_recipe_wrong(finding: Finding) -> bool:
    """Return whether the safe recipe failed a question. A range of norms is no failure."""
    answer = finding.adapter_got or ""
    return answer.endswith(("(wrong)", "(error)")) and not safe_range(finding.topic, answer)


def recipe_statements(results: Results) -> Iterator[Statement]:
    """Yield what to use instead of a built-in cosine, with the inputs on which that fails too."""
    tried = [finding for finding in results.findings if finding.adapter_got]
    if not tried or not any(contender.code for contender in results.contenders):
        return
    text = "The report has a safe recipe for cosine: code to paste in place of the built-in one."
    failures = [finding for finding in tried if is_recipe_wrong(finding)]
    if not failures:
        yield Statement("What to use", f"{text} It passed every check.", "good")
        return
    names = Names.of(results)
    lines = [text]
    by_kind = grouped(failures, input_kind)
    for who, kinds in grouped(by_kind, lambda kind: _culprits(by_kind[kind], names)).items():
        inputs = listed((f"“{kind}”" for kind in kinds), MOST_INPUTS)
        lines.append(f"In {who}, even the recipe fails the check {inputs}.")
    yield Statement("What to use", "\n".join(lines), "warn")


def _culprits(findings: list[Finding], names: Names) -> str:
    return listed(names.label(finding.contender) for finding in findings)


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
    name = f"“{finding.function}”" if " " in finding.function else finding.function
    return f"{name} in {contender}"


def audit(results: Results) -> Iterator[Statement]:
    """Yield a statement for each topic of an audit."""
    for topic, findings in grouped(results.findings, lambda finding: finding.topic).items():
        yield _summarise_topic(topic, findings, Names.of(results))


def _summarise_topic(topic: str, findings: list[Finding], names: Names) -> Statement:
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
    for contender, group in grouped(checks, names.on_device).items():
        if all(finding.outcome == "right" for finding in group):
            passing.append(contender)

    lines = range_lines + fault_lines
    if passing:
        verb = "passes" if len(passing) == 1 else "pass"
        lines.append(f"{listed(passing)} {verb} every check.")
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
        inputs = [_name_input(group, findings) for group in grouped(wrong, input_kind).values()]
        line = f"{function} fails {len(wrong)} of {checks}: {listed(inputs, MOST_INPUTS)}."
        if example := example_of(wrong):
            finding, operands = example
            line += f" For {operands} in {finding.dtype} it gives {finding.got}"
            line += f", not {finding.expected}."
        yield line
    if errors:
        yield f"{function} could not finish {len(errors)} of {checks}: {errors[0].got}"


def input_kind(finding: Finding) -> str:
    """Return a finding's question without its operands."""
    kind, _, _ = finding.question.partition(": ")
    return kind


def _name_input(wrong: list[Finding], all_findings: list[Finding]) -> str:
    """Name the kind of input that the `wrong` findings share.

    The failing dtypes are added, unless the function fails in every dtype that was tried.
    """
    kind = input_kind(wrong[0])
    tried = [finding for finding in all_findings if input_kind(finding) == kind]
    if len(wrong) == len(tried):
        return f"“{kind}”"
    dtypes = ", ".join(finding.dtype for finding in wrong)
    return f"“{kind}” ({dtypes})"


def example_of(wrong: list[Finding]) -> tuple[Finding, str] | None:
    """Choose a wrong answer to quote, in the default dtype if possible, and name its operands.

    Return None if no answer is a single number. Longer answers are left to the report's table.
    """
    default_dtypes = Settings().dtypes
    default_first = sorted(wrong, key=lambda finding: finding.dtype not in default_dtypes)
    for finding in default_first:
        # An answer without a space is a single value.
        if " " not in finding.got and " " not in finding.expected:
            _, _, operands = finding.question.partition(": ")
            return finding, operands or f"“{finding.question}”"
    return None
