"""The statements that open a report, which sum up a run in a few sentences."""

from harness.analysis import causes, concerns
from harness.analysis.advice import advice
from harness.analysis.baseline import baseline_statements
from harness.analysis.findings import audit
from harness.analysis.kept_memory import kept_memory_statements
from harness.analysis.training import overall_statements
from harness.analysis.wording import Statement
from harness.model.results import Results


def answer(results: Results) -> list[Statement]:
    """Return all the statements about a run, the most important first."""
    return [*decision(results), *details(results)]


def decision(results: Results) -> list[Statement]:
    """Return the statements to read first: what failed, and how the contenders compare overall."""
    return [
        *concerns.alarms(results),
        *overall_statements(results),
        *baseline_statements(results),
        *kept_memory_statements(results),
        *causes.conclusions(results),
        *causes.known_slowness(results),
    ]


def details(results: Results) -> list[Statement]:
    """Return the rest: advice by case, an audit's findings, agreement, and reasons for doubt."""
    return [
        *advice(results),
        *audit(results),
        *concerns.agreement(results),
        *concerns.caveats(results),
    ]
