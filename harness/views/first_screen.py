"""What every view of one run opens with, and how that differs by the kind of run.

The first screen has, in this order: the *headline*, a few sentences that answer the run's question;
any *alarms*, such as failures with their reasons; a picture; *guidance* on why and what to change;
one table; and *remarks*, such as warnings.

To add a kind of run, put a `RunKind` in KINDS, ahead of any that would also apply to it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from harness.analysis import answer, concerns, serving
from harness.analysis.claims import Claim, correctness, summary
from harness.analysis.findings import audit_faults
from harness.analysis.ladder import loop_costs
from harness.analysis.naming import Names
from harness.analysis.sentences import paragraph
from harness.analysis.training import leanest
from harness.analysis.wording import Statement
from harness.model.results import Results
from harness.views.charts import pitfalls as pitfall_charts
from harness.views.charts import serving as serving_charts
from harness.views.charts.plot import Gallery
from harness.views.palette import Palette
from harness.views.table import Table
from harness.views.tables import audit, glance, pitfalls, training
from harness.views.tables import serving as serving_tables


@dataclass(frozen=True)
class RunKind:
    """How one kind of run opens."""

    question: str
    """The report's title."""
    applies: Callable[[Results], bool]
    claims: Callable[[Results], Sequence[Claim]]
    """A function that returns the claims of the headline, which `sentences` words."""
    table: Callable[[Results], Table]
    chart: Callable[[Results, Palette], Gallery] | None = None
    """A function that draws the page's picture. None gives the usual one, against the baseline."""


def _with_correctness(results: Results, *claims: Claim) -> list[Claim]:
    """Add the claim on whether the answers agree: last, unless one is wrong."""
    checked = correctness(results)
    return [checked, *claims] if checked.wrong else [*claims, checked]


def _serving_claims(results: Results) -> list[Claim]:
    """Return what went wrong, if anything, the advice on each batch size, and what that costs."""
    failures = replace(correctness(results), right=[], accepted=[], unchecked=[])
    return [failures, *serving.headline_advice(results), serving.kept_accuracy(results)]


KINDS = [
    RunKind(
        "Can the frameworks' own functions be trusted?",
        applies=lambda run: run.kind == "audit",
        claims=lambda run: [audit_faults(run)],
        table=audit.overview,
    ),
    RunKind(
        "What a loop over the pairs costs",
        applies=lambda run: bool(loop_costs(run)),
        claims=lambda run: _with_correctness(run, loop_costs(run)[0]),
        table=pitfalls.ladder,
        chart=pitfall_charts.ladder,
    ),
    RunKind(
        "Which framework trains faster, and in less memory",
        applies=lambda run: bool(run.cells) and all(cell.texts for cell in run.cells),
        claims=lambda run: _with_correctness(run, summary(run), leanest(run)),
        table=training.fastest_modes,
    ),
    RunKind(
        "Which runtime and precision should serve the model",
        applies=serving.is_of_models,
        claims=_serving_claims,
        table=serving_tables.variants,
        chart=serving_charts.accuracy_by_time,
    ),
    RunKind(
        "Which to use, and whether they agree",
        applies=lambda run: True,
        claims=lambda run: _with_correctness(run, summary(run)),
        table=glance.at_a_glance,
    ),
]


@dataclass(frozen=True)
class FirstScreen:
    """The parts of a run's first screen, but for its picture, which each view draws in its way."""

    headline: str
    alarms: list[Statement]
    guidance: list[Statement]
    table: Table
    remarks: list[Statement]

    @property
    def statements(self) -> list[Statement]:
        return [*self.alarms, *self.guidance, *self.remarks]


def kind_of(results: Results) -> RunKind:
    return next(kind for kind in KINDS if kind.applies(results))


def first_screen(results: Results) -> FirstScreen:
    """Build the first screen of results that have been through `as_shown`."""
    kind = kind_of(results)
    headline = paragraph(kind.claims(results), Names.of(results))
    if results.gate:
        headline = f"The run fails its --fail-slower gate. {headline}"
    return FirstScreen(
        headline=headline,
        alarms=list(concerns.alarms(results)),
        guidance=answer.guidance(results),
        table=kind.table(results),
        remarks=answer.remarks(results),
    )
