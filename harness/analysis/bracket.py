"""Where, along a series of measured steps, a challenger starts to win."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.model.results import Verdict


@dataclass(frozen=True)
class Bracket:
    loses_at: str | None
    """The last step at which it surely does not win."""
    wins_from: str | None
    """The first step after that at which it surely wins."""
    stray_wins: list[str]
    """Wins that a later step took back."""
    unsure: list[str]
    """The steps after `loses_at` that could not be called."""


def bracket(steps: Sequence[tuple[str, Verdict]]) -> Bracket:
    """Only sure verdicts set an end: a step lost in noise widens the bracket."""
    losses = [index for index, (_, verdict) in enumerate(steps) if verdict in ("slower", "tie")]
    split = losses[-1] + 1 if losses else 0
    before, after = steps[:split], steps[split:]
    return Bracket(
        loses_at=before[-1][0] if before else None,
        wins_from=next((step for step, verdict in after if verdict == "faster"), None),
        stray_wins=[step for step, verdict in before if verdict == "faster"],
        unsure=[step for step, verdict in after if verdict == "unsure"],
    )
