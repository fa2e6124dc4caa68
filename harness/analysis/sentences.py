"""The words for each kind of claim. A new kind registers its wording with `sentence`.

A *claim* is a conclusion as data (see `claims`). A *cell* is one measurement, and the *baseline*
stands for what the user has today.
"""

import math
from collections.abc import Iterable, Sequence
from functools import singledispatch

from harness.analysis.claims import (
    Advice,
    Alone,
    Busy,
    Choice,
    Claim,
    Correctness,
    Summary,
    Tie,
    Unsure,
    Win,
)
from harness.analysis.findings import AuditFaults, audited_function_name, example_of
from harness.analysis.grouping import grouped
from harness.analysis.ladder import LoopCost
from harness.analysis.naming import Names
from harness.analysis.search import recall
from harness.analysis.serving import KeptAccuracy, SameForAllBatches, serving_of
from harness.analysis.training import Leanest
from harness.analysis.wording import (
    WIDEST_PERCENTAGE,
    capitalised,
    join_nonempty,
    listed,
    percent,
    span,
    times,
)
from harness.model.accept import LARGEST_DIFFERENCE, TOP1, rounded_down
from harness.model.results import Cell, seconds
from harness.model.units import counted, duration
from harness.stats.verdicts import versus

MOST_NAMED = 2  # more cases than this are counted instead of named
MOST_CHOICES = 3  # a summary counts any further choices together


def paragraph(claims: Iterable[Claim], names: Names) -> str:
    """Word several claims, one after another."""
    return join_nonempty(" ", (sentence(claim, names) for claim in claims))


@singledispatch
def sentence(claim: Claim, names: Names) -> str:
    """Word a claim in whole sentences, or return "" if it has nothing to say."""
    raise TypeError(f"no wording is registered for {type(claim).__name__}")


@sentence.register
def _advice(claim: Advice, names: Names) -> str:
    where = capitalised(names.where([claim.cell], dtype=True))
    return f"{where}, {advice_clause(claim, names)}"


def advice_clause(claim: Advice, names: Names) -> str:
    """Word the advice on one case without naming the case."""
    if isinstance(claim, Win):
        text = f"{_verb(claim)} {names.advised(claim.cell)}: it is {times(claim.factor)} as fast"
        text += f" as {names.cell(claim.over)}"
        if claim.level:
            return f"{text}. {_not_shown_slower(claim, names)}."
        return f"{text}, the next fastest." if claim.is_baseline else f"{text}."
    if isinstance(claim, Tie):
        return f"{_verb(claim)} {names.advised(claim.cell)}: {_tie_reason(claim, names)}."
    if isinstance(claim, Unsure):
        lead = times(seconds(claim.over) / seconds(claim.cell))
        looks = f"{names.cell(claim.cell)} looks {lead} as fast as {names.cell(claim.over)}"
        return f"{looks}, but this run cannot be sure."
    if isinstance(claim, Busy):
        return "the machine was too busy to tell which is fastest."
    time = duration(seconds(claim.cell))
    if names.are_rivals_wrong(claim.cell):
        return f"only {names.cell(claim.cell)} was right, and it takes {time}."
    return f"only {names.cell(claim.cell)} was timed, and it takes {time}."


def _not_shown_slower(claim: Choice, names: Names) -> str:
    """Say which rivals the run could not tell from the cell that it advises."""
    rivals = listed(map(names.cell, claim.level), most=3)
    return f"This run could not tell {rivals} from {names.cell(claim.cell)}"


def _verb(claim: Choice) -> str:
    return "stay with" if claim.is_baseline else "use"


def _tie_reason(claim: Tie, names: Names) -> str:
    """Say who may be as fast, and how much there is to gain at most, rounded up to stay true."""
    if claim.within > WIDEST_PERCENTAGE:
        gain = 1 + claim.within
        most = math.ceil(gain) if gain >= 10 else math.ceil(10 * gain) / 10
        rival = min(claim.level, key=lambda other: versus(other, claim.cell).low)
        return (
            "nothing is clearly faster, but the times are so noisy that "
            f"{names.cell(rival)} could be up to {most:g}× as fast"
        )
    rivals = listed(map(names.cell, claim.level), most=3)
    percentage = max(math.ceil(100 * claim.within), 1)
    return f"{rivals} may be as fast, but nothing is more than {percentage}% faster"


@sentence.register
def _summary(claim: Summary, names: Names) -> str:
    if not claim.advice:
        return "Nothing was timed."
    if len(claim.advice) == 1 or (len(claim.advice) <= MOST_NAMED and _is_mixed(claim, names)):
        return paragraph(claim.advice, names)
    if claim.switches:
        clause = _switch_clause(claim, names)
    elif claim.stays:
        clause = _stay_clause(claim, names)
    else:
        clause = _no_choice_clause(claim.advice, names)
    if claim.undecided and len(claim.undecided) < len(claim.advice):
        clause += f" {_undecided_sentence(claim.undecided, names)}"
    if names.several_dtypes:
        return f"In {claim.advice[0].cell.dtype}, {clause}"
    return capitalised(clause)


def _is_mixed(claim: Summary, names: Names) -> bool:
    """Return whether the cases came out so differently that each needs a sentence of its own."""
    if all(isinstance(each, Choice) for each in claim.advice):
        return len({names.cell(each.cell) for each in claim.advice}) > 1
    kinds = {type(each) for each in claim.advice}
    return kinds not in ({Busy}, {Alone})


def _share_of_cases(count: int, total: int) -> str:
    return f"in {count} of the {total} cases" if count < total else f"in all {total} cases"


def _which_cases(choices: Sequence[Choice], total: int, names: Names) -> str:
    """Name the cases of these choices if the run has only a few cases, and else count them."""
    if total <= MOST_NAMED:
        return names.where([choice.cell for choice in choices])
    return _share_of_cases(len(choices), total)


def _choice_names(choices: Sequence[Choice], names: Names) -> str:
    """Name the cells that these claims advise, once each."""
    return listed((names.advised(choice.cell) for choice in choices), most=3, conjunction="or")


def _margin(choices: Sequence[Choice], names: Names) -> str:
    """Say by how much these choices win, as "1.2× to 2.0× as fast as NumPy", if they all win."""
    wins = [choice for choice in choices if isinstance(choice, Win)]
    if len(wins) < len(choices):
        return ""
    losers = {names.cell(win.over) for win in wins}
    if len(losers) == 1:
        loser = losers.pop()
    else:
        loser = "the next fastest" if wins[0].is_baseline else listed(sorted(losers), 3, "or")
    return f"{span([win.factor for win in wins])} as fast as {loser}"


def _stay_clause(claim: Summary, names: Names) -> str:
    """Word a summary in which no case gives a reason to switch."""
    who = _choice_names(claim.stays, names)
    where = _which_cases(claim.stays, len(claim.advice), names)
    if margin := _margin(claim.stays, names):
        return f"stay with {who} {where}: it is {margin}."
    text = f"stay with {who} {where}: nothing else is clearly faster"
    if leads := [choice.factor for choice in claim.stays if isinstance(choice, Win)]:
        text += f". In {len(leads)} of them it is {span(leads)} as fast as the next best"
    return f"{text}."


def _switch_clause(claim: Summary, names: Names) -> str:
    """Word a summary in which some case is better served by another cell than the baseline."""
    by_choice = grouped(claim.switches, lambda choice: names.cell(choice.cell))
    if len(by_choice) > 1:
        return _several_switches_clause(claim, list(by_choice.values()), names)
    who, margin = _choice_names(claim.switches, names), _margin(claim.switches, names)
    count, total = len(claim.switches), len(claim.advice)
    where = _which_cases(claim.switches, total, names)
    if count == total:
        return f"use {who} {where}: it is {margin}." if margin else f"use {who} {where}."
    if count <= MOST_NAMED:
        where = names.where([choice.cell for choice in claim.switches])
    text = f"use {who} {where}, where it is {margin}." if margin else f"use {who} {where}."
    if claim.stays:
        rest = counted(len(claim.stays), "other case")
        if not claim.undecided:
            rest = "the other case" if len(claim.stays) == 1 else f"the {rest}"
        text += f" Stay with {_choice_names(claim.stays, names)} in {rest}."
    return text


def _several_switches_clause(claim: Summary, groups: list[list[Choice]], names: Names) -> str:
    """Count the cases that go to each choice, and give the largest gain among them."""
    groups = sorted(groups, key=len, reverse=True)
    parts = [f"{_choice_names(group, names)} in {len(group)}" for group in groups[:MOST_CHOICES]]
    parts[0] += f" of the {len(claim.advice)} cases"
    if further := sum(len(group) for group in groups[MOST_CHOICES:]):
        parts.append(f"others in {further}")
    text = f"use {listed(parts)}"
    if claim.stays:
        text += f", and stay with {_choice_names(claim.stays, names)} in {len(claim.stays)}"
    wins = [choice for choice in claim.switches if isinstance(choice, Win)]
    if not wins:
        return f"{text}."
    best = max(wins, key=lambda win: win.factor)
    lead = f"{names.cell(best.cell)} is {times(best.factor)} as fast as {names.cell(best.over)}"
    return f"{text}. The largest gain is {names.where([best.cell])}, where {lead}."


def _no_choice_clause(advice: Sequence[Advice], names: Names) -> str:
    """Word a summary in which no case was decided."""
    if all(isinstance(each, Busy) for each in advice):
        return "the machine was too busy to tell which is fastest."
    if all(isinstance(each, Alone) for each in advice):
        who = {names.cell(each.cell) for each in advice}
        subject = who.pop() if len(who) == 1 else "one contender in each case"
        return f"only {subject} was timed, so there is nothing to compare."
    return f"this run cannot tell which is fastest in any of its {len(advice)} cases."


def _undecided_sentence(undecided: Sequence[Advice], names: Names) -> str:
    cases = f"the other {len(undecided)} cases"
    if len(undecided) <= MOST_NAMED:
        cases = names.cases(each.cell for each in undecided)
    if all(isinstance(each, Busy) for each in undecided):
        return f"The machine was too busy to decide {cases}."
    if all(isinstance(each, Alone) for each in undecided):
        return f"There was nothing to compare for {cases}."
    return f"This run could not decide {cases}."


@sentence.register
def _correctness(claim: Correctness, names: Names) -> str:
    sentences = []
    if claim.wrong:
        answers = "a wrong answer" if len(claim.wrong) == 1 else "wrong answers"
        sentences.append(_failure(claim.wrong, f"gave {answers}", names))
    if claim.failed:
        sentences.append(_failure(claim.failed, "failed", names))
    sentences.append(_passes(claim))
    return join_nonempty(" ", sentences)


def _failure(cells: list[Cell], verb: str, names: Names) -> str:
    """Say who failed, and where. Cases are named for one culprit only, so as not to pool them."""
    culprits = list(dict.fromkeys(map(names.cell, cells)))
    case_count = len({cell.case for cell in cells})
    if case_count == 1 or (len(culprits) == 1 and case_count <= MOST_NAMED):
        return f"{listed(culprits, most=3)} {verb} {names.where(cells)}."
    between = "" if len(culprits) == 1 else " between them"
    return f"{listed(culprits, most=3)} {verb} in {case_count} cases{between}."


def _passes(claim: Correctness) -> str:
    """Count the timed results by how they were judged."""
    correct = ("is correct to within rounding", "are correct to within rounding")
    agree = ("passes its checks", "agree to within rounding")
    rule = "your rule for what is close enough"
    least_recall = min((recall(cell) or 0.0 for cell in claim.approximate), default=0.0)
    found = f"at least {percent(math.floor(1000 * least_recall) / 1000)} of the true neighbours"
    exact = "exact result" if claim.approximate else "result"
    # Each kind has its cells, its noun, and what is said of one such result and of several.
    kinds = [
        (claim.right, exact, *(correct if claim.proven else agree)),
        (claim.accepted, "result", f"meets {rule}", f"meet {rule}"),
        (claim.approximate, "approximate result", f"finds {found}", f"find {found}"),
        (claim.unchecked, "result", "was not fully checked", "were not fully checked"),
    ]
    present = [kind for kind in kinds if kind[0]]
    clauses: list[str] = []
    for cells, noun, of_one, of_several in present:
        subject = counted(len(cells), noun)
        if claim.approximate:
            subject = f"{'the' if clauses else 'The'} {subject.removeprefix('1 ')}"
        if len(present) == 1:
            subject = _all_results(len(cells), after_failures=bool(claim.wrong or claim.failed))
        clauses.append(f"{subject} {of_one if len(cells) == 1 else of_several}")
    return f"{', and '.join(clauses)}." if clauses else ""


def _all_results(count: int, after_failures: bool) -> str:
    """Return the subject of a sentence about all the timed results."""
    if after_failures:
        return "The other result" if count == 1 else f"The other {count:,} results"
    return {1: "The result", 2: "Both results"}.get(count, f"All {count:,} results")


@sentence.register
def _same_for_all_batches(claim: SameForAllBatches, names: Names) -> str:
    first = claim.wins[0]
    sizes = listed(str(serving_of(win.cell).batch) for win in claim.wins)
    factors = span([win.factor for win in claim.wins])
    text = (
        f"For batches of {sizes}, {_verb(first)} {names.advised(first.cell)}: it is {factors} as "
        f"fast as {names.cell(first.over)}."
    )
    for win in claim.wins:
        if win.level:
            text += f" {_not_shown_slower(win, names)} at a batch of {serving_of(win.cell).batch}."
    return text


@sentence.register
def _kept_accuracy(claim: KeptAccuracy, names: Names) -> str:
    sentences = []
    if claim.cells:
        distinct = list(dict.fromkeys(map(names.cell, claim.cells)))
        verb = "keeps" if len(distinct) == 1 else "keep"
        examples = counted(claim.examples, "test example")
        sentences.append(f"{listed(distinct)} {verb} {_accuracy_text(claim)}, on {examples}.")
    if claim.generated:
        sentences.append("The examples were generated, so accuracy may not hold on real ones.")
    return " ".join(sentences)


def _accuracy_text(claim: KeptAccuracy) -> str:
    """Word what the variants keep of the original's answer."""
    worst = claim.worst
    if all(cell.agreement and not cell.agreement.accept for cell in claim.cells):
        return "the original's answer to within rounding"
    if worst is None:
        return "to your rule for what is close enough"
    if claim.measure == LARGEST_DIFFERENCE:
        return f"to within {worst:.2g} of the original's answer"
    if claim.measure == TOP1:
        share = percent(math.floor(1000 * worst) / 1000)
        return f"the original's top answer {share} of the time"
    # Rounding must not turn "almost the same" into "the same".
    cosine = min(rounded_down(worst), 0.99999)
    return f"close to the original's answer (cosine similarity {cosine:g} or more)"


@sentence.register
def _leanest(claim: Leanest, names: Names) -> str:
    if not claim.winners:
        return "No framework clearly needs the least memory." if claim.race_count else ""
    by_contender = grouped(claim.winners, names.contender)
    who, cells = max(by_contender.items(), key=lambda item: len(item[1]))
    if len(cells) == claim.race_count <= MOST_NAMED:
        return f"{who} needs the least memory."
    if len(cells) <= MOST_NAMED and names.one_setting:
        return f"{who} needs the least memory {names.where(cells)}."
    return f"{who} needs the least memory {_share_of_cases(len(cells), claim.race_count)}."


@sentence.register
def _loop_cost(claim: LoopCost, names: Names) -> str:
    projected = duration(claim.loop_s)
    if claim.loop.at_least:
        projected = f"at least {projected}"
    loop, contender = f"“{claim.loop.name}”", names.label(claim.loop.contender)
    if contender.lower() not in loop.lower():
        loop += f" in {contender}"
    fast_s = seconds(claim.vectorised)
    where = capitalised(names.where([claim.vectorised], dtype=True))
    return (
        f"{where}, compute all the pairs in one call: "
        f"{names.cell(claim.vectorised)} then takes {duration(fast_s)}. The slowest loop, "
        f"{loop}, would take {projected}, or {times(claim.loop_s / fast_s)} as long, "
        "judging by a sample of the pairs."
    )


@sentence.register
def _audit_faults(claim: AuditFaults, names: Names) -> str:
    sentences = []
    if claim.wrong:
        culprits = listed(names.label(finding.contender) for finding in claim.wrong)
        sentences.append(f"Built-in functions of {culprits} give wrong answers on some inputs.")
        if example := example_of(claim.wrong):
            finding, inputs = example
            function = audited_function_name(finding)
            sentences.append(
                f"For example, {function} gives {finding.got} instead of {finding.expected} "
                f"for the {finding.dtype} inputs {inputs}."
            )
    elif claim.right:
        count = counted(len(claim.right), "check")
        sentences.append(f"The built-in functions gave no wrong answer in {count}.")
    if claim.errors:
        who = listed(names.label(finding.contender) for finding in claim.errors)
        sentences.append(f"{who} could not finish {counted(len(claim.errors), 'check')}.")
    return " ".join(sentences) or "No answer was checked."
