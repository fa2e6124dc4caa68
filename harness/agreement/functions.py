"""Two questions about functions that we did not write: is it the same, and is its rounding normal?

The functions are taken in the order of their names, so the order of the contenders changes nothing.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from harness.agreement.arrays import Arrays, ArraysCheck, Divergence, compare, has_numbers, loaded
from harness.agreement.operands import changed, floats, moved
from harness.agreement.outcome import Evidence, Outcome, number
from harness.agreement.rounding import DOUBLE_UNITS, Sensitivity, tells_something, units
from harness.agreement.witnesses import DOUBLE, SINGLE, Function, Inputs, Witness, coarsest
from harness.model.dtypes import DTYPES, Dtype, of_array
from harness.wire.arrays import Array
from harness.wire.errors import Failure

STATEFUL = (
    "its output changes from call to call: if it keeps state, as a training step does, write it "
    "under SETUPS; if it draws random numbers, pass them in"
)
STALE = "a stale result: it gave the same output for two different inputs"
TINY_MOVE = 2.0**-40
Checks = list[dict[Function | None, ArraysCheck]]
"""For each input: each function's check, and under None that of any other."""


@dataclass
class Group:
    """Witnesses that agree with the first of them."""

    members: list[Witness]
    others: dict[Witness, tuple[int, Divergence]] = field(default_factory=dict)
    """How each that does not differs from the first, and on which input."""

    @property
    def votes(self) -> int:
        return len({each.function.identity for each in self.members})

    @property
    def names(self) -> str:
        *most, last = sorted(each.name for each in self.members)
        return f"{', '.join(most)} and {last}" if most else last


def heard(functions: Sequence[Function], inputs: Inputs) -> list[Witness]:
    """Those that run. If none does, the first one's failure is raised."""
    witnesses, failures = [], []
    for function in functions:
        try:
            witnesses.append(Witness.hear(function, inputs))
        except Failure as failure:
            failures.append(f"{function.name}: {failure.reason}")
    if failures and not witnesses:
        raise Failure("error", f"no contender runs it eagerly, to judge by ({failures[0]})")
    return witnesses


def unchecked(truth: Arrays, loose: Sequence[str] = ()) -> Outcome:
    """What is known before any output is seen: which of them the check can say nothing about."""
    names = [name for name, array in truth.items() if not has_numbers(array)]
    whys = {"every true value is NaN": names}
    whys["rounding alone is as large as the values"] = [n for n in loose if n not in names]
    blind = sum(map(len, whys.values())) == len(truth)
    parts = (
        why if some == [""] else f"in {', '.join(map(repr, some))}, {why}"
        for why, some in whys.items()
        if some
    )
    text = "; ".join(parts) or None
    refusal = f"nothing could be checked: {text}" if blind else None
    return Outcome(unsupported=refusal, unchecked=text, blind=blind)


class Panel:
    """`is_moved` says that the second input is the first, moved, which a function may refuse."""

    def __init__(
        self,
        inputs: Inputs,
        functions: Sequence[Function],
        reference: Function | None,
        is_moved: bool,
    ) -> None:
        self.inputs, self.faults = inputs, dict[Function | None, tuple[int, Outcome]]()
        self.sensitivity = cache(lambda witness: Sensitivity(witness, inputs))
        self.reference = Witness.hear(reference, inputs, DOUBLE) if reference else None
        self.witnesses = []
        try:
            self.witnesses = heard(sorted(functions, key=lambda each: each.name), inputs)
        except Failure:
            if not reference:
                raise
        self.witnesses.sort(key=lambda each: each.precision.eps)
        refusals = [bool(each.refusal) for each in self.witnesses]
        if (self.reference and self.reference.refusal) or (any if is_moved else all)(refusals):
            del inputs.samples[1:]
        for each in filter(None, [self.reference, *self.witnesses]):
            del each.answers[len(inputs.samples) :]

    def _blame(self, witness: Witness | None, place: int, cause: str, failure: str) -> None:
        fault = Outcome(failure, cause, Evidence.MATCH)
        self.faults.setdefault(witness.function if witness else None, (place, fault))

    def _sound(self) -> list[Witness]:
        """Those whose output follows from their input alone. The others have no vote."""
        for each in self.witnesses:
            if not each.is_steady(self.inputs):
                self._blame(
                    each, 0, STATEFUL, "called again on the same input, it gave another output"
                )
            elif each.refusal and len(self.inputs.samples) > 1:
                self._blame(each, 1, "it fails on other values", each.refusal.reason)
        sound = [each for each in self.witnesses if each.function not in self.faults]
        if len(self.inputs.samples) > 1:
            judges = [self.reference] if self.reference else sound
            judges = [each for each in judges if each.share_changed(each.answers[1]) > 0.5]
            for each in (each for each in sound if not each.share_changed(each.answers[1])):
                # A step function keeps its output too, but then it differs on the first input.
                if any(self._first_apart(judge, each) != 0 for judge in judges):
                    self._blame(each, 1, STALE, "its output is that of the first, bit for bit")
        return [each for each in sound if each.function not in self.faults]

    def _group(self, first: Witness, others: Sequence[Witness]) -> Group:
        group = Group([first])
        for other in others:
            coarse = coarsest(SINGLE, first.precision, other.precision)
            finer = self.inputs.dtype == DOUBLE == first.precision == other.precision
            limits = self.sensitivity(first).allowed(coarse, [first, other], finer)
            for place, allowed in enumerate(limits):
                truth = loaded(first.answers[place])
                if found := compare(loaded(other.answers[place], truth), truth, allowed)[1]:
                    group.others[other] = place, found
                    break
            else:
                group.members.append(other)
        return group

    def _first_apart(self, first: Witness, other: Witness) -> int | None:
        """The first input on which they differ."""
        return next((place for place, _ in self._group(first, [other]).others.values()), None)

    def _vote(self, voters: list[Witness]) -> Group:
        """The group that is the truth. Those outside it are blamed, or all if there is a tie."""
        groups: list[Group] = []
        left = [self.reference, *voters] if self.reference else voters
        while left:
            groups.append(self._group(left[0], left[1:]))
            left = [] if self.reference else list(groups[-1].others)
        most = max(group.votes for group in groups)
        winner, *level_with = [group for group in groups if group.votes == most]
        if level_with:
            rival = level_with[0].members[0]
            place, found = winner.others[rival]
            cause = (
                f"a different function in {winner.names} and in {level_with[0].names}"
                f"{found.where}; with no reference and no majority, neither is called right"
            )
            for each in [None, *voters]:
                self._blame(each, place, cause, found.between(rival.name, winner.members[0].name))
            return winner
        truth = "the reference" if self.reference else winner.names
        for loser in [each for each in voters if each not in winner.members]:
            others = self._group(winner.members[0], [loser]).others
            if not others:  # it fell into an earlier group, and is near enough to this one too
                winner.members.append(loser)
                continue
            place, found = others[loser]
            failure = found.between(loser.name, winner.members[0].name)
            self._blame(loser, place, f"a different function from {truth}{found.where}", failure)
        return winner

    def _in_float64(self, members: list[Witness]) -> list[Witness]:
        """Without those that round their inputs to float32, and so ignore a tiny move."""
        near, shares = moved(self.inputs.samples[0], TINY_MOVE, 0, self.inputs.store), {}
        for each in (each for each in members if each.precision == DOUBLE):
            with suppress(Failure):
                shares[each] = each.share_changed(each.function.call(near))
        blind = [each for each, share in shares.items() if share < 0.01 * max(shares.values())]
        blind = [
            each for each in blind if each is not self.reference and max(shares.values()) > 0.5
        ]
        for each in blind:
            failure = f"inputs that differ by {TINY_MOVE:.0e} of themselves give the same output"
            self._blame(
                each, 0, "the same function, losing nine digits: it computes in float32", failure
            )
        return [each for each in members if each not in blind]

    def _other_dtypes(self, members: Sequence[Witness], truth: Witness) -> dict[str, set[str]]:
        """An output may have an input's dtype, or the one that every function gives it."""
        given = {values.dtype.name for values in floats(self.inputs.samples[0])}
        found = {}
        for name in truth.answers[0]:
            returned = {each.returns[name] for each in members if name in each.returns}
            found[name] = given | (returned if len(returned) == 1 or not given else set())
        return found

    def _wrapping(self, truth: Witness, allowed: Arrays) -> list[str]:
        def widen(values: Array) -> Array:
            narrow = values.dtype.kind in "iu" and values.itemsize < 8
            return values.astype(np.int64) if narrow else values

        sample = self.inputs.cast(0, truth.given)
        wider, answer = changed(sample, widen, self.inputs.store), loaded(truth.answers[0])
        with suppress(Failure):
            found = (
                wider != list(sample)
                and compare(loaded(truth.function.call(wider)), answer, allowed)[1]
            )
            if found and not found.form:
                return [
                    f"its integers wrap round: element {list(found.place)} is "
                    f"{number(found.expected):,}, and from int64 it is {number(found.got):,}"
                ]
        return []

    def checks(self) -> Checks:
        dtype, voters = self.inputs.dtype, self._sound()
        if not (voters or self.reference):
            self._blame(None, 0, STATEFUL, "there is no steady output to hold it to")
            return self._of(Group([max(self.witnesses, key=lambda each: len(each.answers))]), dtype)
        for each in voters:
            each.measure_rounding(self.inputs)
        group = self._vote(voters)
        if dtype == DOUBLE and len(group.members) > 1:
            group = Group(self._in_float64(group.members))
        return self._of(group, dtype)

    def _of(self, group: Group, dtype: Dtype) -> Checks:
        truth, members = group.members[0], [m for m in group.members if m is not self.reference]
        other_dtypes = self._other_dtypes(members, truth)
        odd = {name for names in other_dtypes.values() for name in names} - {dtype.stored_as}
        # Frameworks' own float64 kernels hold constants, or take steps, in float32.
        level = coarsest(dtype, SINGLE, truth.precision, *(_precision(name) for name in odd))
        finer = dtype == DOUBLE == truth.precision and len(group.members) > 1
        ideal = self.sensitivity(truth).allowed(DOUBLE, members)[0] if finer else None
        finer = finer and level == SINGLE and all(m.precision == DOUBLE for m in members)
        allowed = self.sensitivity(truth).allowed(level, members, finer)
        truths = list(map(loaded, truth.answers))
        loose = [
            name
            for name in truths[0]
            if not any(
                name in each and tells_something(each[name], limits[name], level)
                for each, limits in zip(truths, allowed, strict=False)
            )
        ]
        known = replace(unchecked(truths[0], loose), notes=self._wrapping(truth, allowed[0]))
        coarse = coarsest(level, *(each.precision for each in members))
        if units(coarse) != units(dtype) and not known.unchecked:
            why = f"a slip smaller than {coarse.name}'s rounding would not show, as it is in use"
            known = replace(known, unchecked=why)
        alone = not self.reference and len(group.members) == 1
        against = (
            "the file's float64 reference"
            if self.reference
            else f"{group.names} run in {truth.precision.name}"
        )
        times = DOUBLE_UNITS if finer else units(level)
        criterion = (
            f"against {against}{', with no other function to hold it to' * alone}, within "
            f"{times} times its sensitivity to {level.name}'s rounding"
        )
        if None in self.faults:
            criterion = "against the other functions, none of which could stand for the truth"
        checks: Checks = []
        for place, (answer, limits) in enumerate(zip(truth.answers, allowed, strict=False)):
            check = ArraysCheck(answer, limits, dtype, criterion, other_dtypes, known)
            check = replace(check, ideal=None if place else ideal)
            own: dict[Function | None, ArraysCheck] = {None: check}
            for each in members:
                wider = each.precision.eps < level.operand_eps
                notes = [*known.notes, *_dtype_notes(each, self.inputs)]
                own[each.function] = replace(
                    check,
                    known=replace(known, notes=notes),
                    units=units(level) if wider and dtype != DOUBLE else None,
                )
            if alone and truth.precision.eps >= dtype.operand_eps:
                why = f"there is no reference, no other function and no run wider than {dtype.name}"
                own[truth.function] = replace(
                    check, known=replace(known, unchecked=why, blind=True)
                )
            for function, (where, fault) in self.faults.items():
                quiet = replace(known, unsupported=None)
                own[function] = replace(check, known=fault if where == place else quiet)
            checks.append(own)
        return checks


def _precision(name: str) -> Dtype:
    return DTYPES.get(name) or of_array(np.dtype(name))


def _dtype_notes(witness: Witness, inputs: Inputs) -> list[str]:
    given = {of_array(values.dtype) for values in floats(inputs.samples[0])}
    odd = sorted({name for name in witness.returns.values() if _precision(name) not in given})
    text = f"it returns {' and '.join(odd)} for {inputs.dtype.stored_as} inputs"
    return [f"{text}, and may compute in that"] if odd and given else []
