"""Choosing which of the user's functions are right, when they do not all agree.

The functions are sorted into groups that compute the same thing (see `sameness.py`). If there is a
reference, its group wins. Otherwise the group with the most votes wins, and every function outside
it gets a fault. If two groups tie, and one is so numerically unstable that its own rounding
explains the gap between them, the other wins. In any other tie, every function gets a fault.

The *reference* is a function that is trusted to be right. A *fault* is the record of why a function
fails the check. Each function is represented by a `Runs`, which holds what it returned on each of
the case's inputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.agreement.faults import Faults, record_mismatch
from harness.agreement.result_check import ANY_FUNCTION
from harness.agreement.runs import Runs
from harness.agreement.sameness import Disagreement, Sameness, largest_error

# A "slip" is a mistake in a function's code.
CANNOT_TELL = "without a run of both in float64, a slip cannot be told from rounding"

# A tie is broken if one group's rounding noise is under 1/100 of the gap between the two groups,
# and the other's is over 1/16 of it.
STABLE_GAP_DIVISOR = 100
UNSTABLE_GAP_DIVISOR = 16


@dataclass
class Group:
    """Functions that compute the same thing as the first of them, which is their leader."""

    members: list[Runs]
    disagreements: dict[Runs, Disagreement] = field(default_factory=dict)
    """The functions that were tried for this group and differ from its leader, and how."""

    @property
    def leader(self) -> Runs:
        return self.members[0]

    @property
    def votes(self) -> int:
        """The number of distinct functions. Members that run the same code count once."""
        return len({runs.function.identity for runs in self.members})

    @property
    def names(self) -> str:
        """The members' names as a phrase, such as "jax, numpy and torch"."""
        *others, last = sorted(runs.shown_name for runs in self.members)
        return f"{', '.join(others)} and {last}" if others else last


@dataclass
class Vote:
    """One vote among a case's functions. It adds the losers' faults to `faults`."""

    voters: list[Runs]
    """The functions, of which the earlier are preferred as leaders."""
    reference: Runs | None
    sameness: Sameness
    """The judge of whether two functions compute the same thing."""
    faults: Faults
    """The faults so far, by function name."""

    def decide(self) -> Group:
        """Return the winning group, and record a fault for each function outside it.

        If a tie stands, every function gets a fault, and the first of the tied groups is returned.
        """
        groups = self._form_groups()
        most_votes = max(group.votes for group in groups)
        largest_groups = [group for group in groups if group.votes == most_votes]
        winner: Group | None = None
        if len(largest_groups) == 1:
            winner = largest_groups[0]
        elif len(largest_groups) == 2:
            winner = self._break_tie(largest_groups[0], largest_groups[1])
        if winner is None:
            self._record_tie(largest_groups[0], largest_groups[1])
            return largest_groups[0]
        self._admit_or_fail_the_rest(winner)
        return winner

    def _form_groups(self) -> list[Group]:
        """Sort the voters into groups. If there is a reference, only its group is formed."""
        if self.reference:
            return [self._form_group(self.reference, self.voters)]
        groups = []
        ungrouped = self.voters
        while ungrouped:
            group = self._form_group(ungrouped[0], ungrouped[1:])
            groups.append(group)
            ungrouped = list(group.disagreements)
        return groups

    def _form_group(self, leader: Runs, candidates: Sequence[Runs]) -> Group:
        """Return the group of `leader` and those candidates that agree with it."""
        group = Group([leader])
        for candidate in candidates:
            disagreement = self.sameness.disagreement(leader, candidate)
            if disagreement:
                group.disagreements[candidate] = disagreement
            else:
                group.members.append(candidate)
        return group

    def _admit_or_fail_the_rest(self, winner: Group) -> None:
        """Compare each function outside the winning group with its leader, and add or fail it."""
        truth_name = "the reference" if self.reference else winner.names
        outsiders = [runs for runs in self.voters if runs not in winner.members]
        for runs in outsiders:
            disagreement = self.sameness.disagreement(winner.leader, runs)
            if disagreement is None:
                # It joined an earlier group, but is near enough to the winner too.
                winner.members.append(runs)
                continue
            if disagreement.is_certain:
                cause = f"a different function from {truth_name}"
            else:
                cause = f"it differs from {truth_name}, and {CANNOT_TELL}"
            difference = disagreement.difference
            record_mismatch(
                self.faults,
                runs.name,
                disagreement.input_index,
                cause=cause + difference.output_clause,
                failure=difference.neutral_text(runs.shown_name, winner.leader.shown_name),
            )

    def _break_tie(self, first: Group, second: Group) -> Group | None:
        """Return the stable group, if the other's rounding noise explains the gap between them.

        The other's members then get a fault. None means that the tie stands.
        """
        disagreement = first.disagreements[second.leader]
        difference = disagreement.difference
        # Noise is measured on the first input and in float64. So it can explain only a difference
        # of values, not of form, that shows on that input and in float64.
        if disagreement.input_index > 0 or difference.form_mismatch or not disagreement.is_certain:
            return None
        gap = largest_error(second.leader.first_result, first.leader.first_result)
        first_noise = self.sameness.measure_noise(first.leader)
        second_noise = self.sameness.measure_noise(second.leader)
        if first_noise is None or second_noise is None:
            return None
        stable_limit = gap / STABLE_GAP_DIVISOR
        unstable_limit = gap / UNSTABLE_GAP_DIVISOR
        if first_noise < stable_limit and second_noise > unstable_limit:
            stable, unstable = first, second
        elif second_noise < stable_limit and first_noise > unstable_limit:
            stable, unstable = second, first
        else:
            return None

        cause = "it loses digits to rounding even in float64, as when large terms cancel"
        cause += difference.output_clause
        failure = difference.neutral_text(second.leader.shown_name, first.leader.shown_name)
        for runs in unstable.members:
            record_mismatch(self.faults, runs.name, input_index=0, cause=cause, failure=failure)
        return stable

    def _record_tie(self, first: Group, second: Group) -> None:
        """Give every function a fault that describes how two tied groups differ."""
        disagreement = first.disagreements[second.leader]
        difference = disagreement.difference
        if disagreement.is_certain:
            cause = f"a different function in {first.names} and in {second.names}"
        else:
            cause = f"{first.names} and {second.names} differ, and {CANNOT_TELL}"
        cause += difference.output_clause
        cause += "; with no reference and no majority, neither is called right"
        failure = difference.neutral_text(second.leader.shown_name, first.leader.shown_name)
        voter_names = [runs.name for runs in self.voters]
        # The fault under ANY_FUNCTION applies to every function that has none under its own name.
        for name in [ANY_FUNCTION, *voter_names]:
            record_mismatch(
                self.faults, name, disagreement.input_index, cause=cause, failure=failure
            )
