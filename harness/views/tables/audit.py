"""The tables of an audit, which puts questions with known answers to the frameworks' own functions.

A *contender* is a framework under audit, and a *finding* is its answer to one question. Each topic
gets a table, with a row for each question, and the true answer beside each contender's. The last
column has the answer of the *safe recipe* (`Finding.adapter_got`): the code that the harness itself
uses in place of the framework's function.
"""

from dataclasses import replace

from harness.analysis.findings import (
    SAFE_NORMS,
    SAME_BITS,
    audited_function_name,
    is_recipe_wrong,
    safe_range,
)
from harness.analysis.grouping import grouped
from harness.analysis.naming import Names, contender_name
from harness.analysis.wording import listed
from harness.model.results import Finding, Results
from harness.views.table import Entry, Row, Table, make_table


def findings(results: Results) -> list[Table]:
    """Return a table for each topic of the audit. A run that is not an audit has none."""
    by_topic = grouped(results.findings, lambda finding: finding.topic)
    return [_topic_table(topic, topic_findings) for topic, topic_findings in by_topic.items()]


def overview(results: Results) -> Table:
    """Tabulate how many checks of each topic each contender fails."""
    names = Names.of(results)
    checks = [each for each in results.findings if not safe_range(each.topic, each.got)]
    asked = {each.topic for each in checks if each.outcome != "unsupported"}
    topics = list(dict.fromkeys(each.topic for each in checks if each.topic in asked))
    rows = []
    for name, own in grouped(checks, names.on_device).items():
        by_topic = grouped(own, lambda finding: finding.topic)
        row: Row = [Entry(name, colour_key=own[0].contender)]
        rows.append(row + [_failures_entry(by_topic.get(topic, [])) for topic in topics])
    note = ""
    if SAME_BITS in topics:
        note = (
            f"“{SAME_BITS}” asks whether an answer repeats exactly in another batch, process or "
            "thread count. An answer can fail that and still be correct."
        )
    return make_table("Checks failed", ["contender", *topics], rows, note)


def _failures_entry(topic_findings: list[Finding]) -> Entry:
    asked = [finding for finding in topic_findings if finding.outcome != "unsupported"]
    if not asked:
        return Entry("unsupported" if topic_findings else "", tone="quiet")
    failed = sum(finding.outcome != "right" for finding in asked)
    return Entry(f"{failed} of {len(asked)}", failed, "warn" if failed else "good")


def outcome(finding: Finding) -> Entry:
    """Return the answer that the contender gave.

    A bad outcome is spelt out as well as coloured, because a pipe or a reader may not see colour.
    """
    # Under the topic SAFE_NORMS, the answer is the range of vector norms for which the function is
    # right, such as "1e-19 to 1e19".
    if norm_range := safe_range(finding.topic, finding.got):
        return Entry(norm_range)
    if finding.outcome == "right":
        return Entry(finding.got)
    if finding.outcome == "unsupported":
        return Entry("unsupported", tone="quiet")
    text = f"{finding.got} ({finding.outcome})"
    return Entry(text, tone="bad" if finding.outcome == "wrong" else "warn")


def _topic_table(topic: str, topic_findings: list[Finding]) -> Table:
    """Tabulate one topic, with a row for each question and dtype and a column per contender."""
    # A contender whose column would only ever say "unsupported" goes in the note instead.
    contenders = []
    unsupported_by_reason: dict[str, list[str]] = {}
    for contender, contender_findings in grouped(topic_findings, contender_name).items():
        if all(finding.outcome == "unsupported" for finding in contender_findings):
            reason = contender_findings[0].got
            unsupported_by_reason.setdefault(reason, []).append(contender)
        else:
            contenders.append(contender)

    by_question = grouped(
        topic_findings, lambda finding: (finding.question, finding.dtype, finding.expected)
    )
    rows = [_question_row(same_question, contenders) for same_question in by_question.values()]
    answer_columns = [*contenders, "safe recipe"]
    columns = ["question", "dtype", "tried" if topic == SAFE_NORMS else "true", *answer_columns]
    note = _topic_note(topic_findings, unsupported_by_reason)
    return replace(
        make_table(topic, columns, rows, note, grouped=True), answer_columns=answer_columns
    )


def _topic_note(topic_findings: list[Finding], unsupported_by_reason: dict[str, list[str]]) -> str:
    """Name the functions that were audited, and the contenders that could answer no question."""
    sentences = []
    functions = [audited_function_name(finding) for finding in topic_findings if finding.function]
    if functions:
        sentences.append(f"Audited: {listed(functions, most=len(functions))}.")
    for reason, contenders in unsupported_by_reason.items():
        sentences.append(f"Unsupported in {listed(contenders)}: {reason}.")
    return " ".join(sentences)


def _question_row(question_findings: list[Finding], contenders: list[str]) -> Row:
    """Return the row for one question, with the answers in the order of `contenders`."""
    first = question_findings[0]
    answer_by_contender = {
        contender_name(finding): outcome(finding) for finding in question_findings
    }
    answers = [answer_by_contender.get(contender) for contender in contenders]
    is_wrong = any(map(is_recipe_wrong, question_findings))
    recipe_answers = Entry(_recipe_answers(question_findings), tone="bad" if is_wrong else "plain")
    return [first.question, first.dtype, first.expected, *answers, recipe_answers]


def _recipe_answers(question_findings: list[Finding]) -> str:
    """Return the safe recipes' answer to one question, saying whose it is only if they differ."""
    contenders_by_answer: dict[str, list[str]] = {}
    for finding in question_findings:
        if finding.adapter_got:
            answer = safe_range(finding.topic, finding.adapter_got) or finding.adapter_got
            contenders_by_answer.setdefault(answer, []).append(contender_name(finding))
    if len(contenders_by_answer) == 1:
        (answer,) = contenders_by_answer
        return answer
    parts = [f"{answer} in {listed(names)}" for answer, names in contenders_by_answer.items()]
    return "; ".join(parts)
