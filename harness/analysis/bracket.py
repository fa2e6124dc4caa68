"""Where, along a series of measured steps, a challenger starts to win.

The steps are ordered so that the challenger should gain along them: growing sizes for a GPU against
the CPU, or falling densities for a sparse product against a dense one. The turning point lies
between the last step at which the challenger surely does not win and the first later step at which
it surely does. Only sure verdicts set an end, so a step that is lost in noise widens the bracket.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.model.results import Verdict

NOT_A_WIN = ("slower", "tie")  # the verdicts under which the challenger surely does not win


@dataclass(frozen=True)
class Bracket:
    """The steps, by name, on either side of the point where the challenger starts to win."""

    loses_at: str | None
    """The last step at which the challenger surely does not win, or None if there is none."""
    wins_from: str | None
    """The first step after `loses_at` at which it surely wins, or None if there is none."""
    stray_wins: list[str]
    """The steps before `loses_at` at which it surely wins."""
    unsure: list[str]
    """The steps after `loses_at` whose verdict is unsure."""


def bracket(steps: Sequence[tuple[str, Verdict]]) -> Bracket:
    """Find the turning point, given each step's name and the challenger's verdict there."""
    losses = [index for index, (_, verdict) in enumerate(steps) if verdict in NOT_A_WIN]
    split = losses[-1] + 1 if losses else 0
    up_to_last_loss, after_last_loss = steps[:split], steps[split:]
    later_wins = [step for step, verdict in after_last_loss if verdict == "faster"]
    return Bracket(
        loses_at=steps[losses[-1]][0] if losses else None,
        wins_from=later_wins[0] if later_wins else None,
        stray_wins=[step for step, verdict in up_to_last_loss if verdict == "faster"],
        unsure=[step for step, verdict in after_last_loss if verdict == "unsure"],
    )
