"""The statements that follow a report's headline, in the groups in which views show them."""

from harness.analysis import causes, concerns, serving
from harness.analysis.advice import advice
from harness.analysis.findings import audit, recipe_statements
from harness.analysis.kept_memory import kept_memory_statements
from harness.analysis.training import overall_statements
from harness.analysis.wording import Statement
from harness.model.results import Results


def guidance(results: Results) -> list[Statement]:
    """Return the statements on why the times are as they are, and on what to change."""
    return [
        *serving.statements(results),
        *causes.conclusions(results),
        *kept_memory_statements(results),
        *causes.known_slowness(results),
        *overall_statements(results),
        *advice(results),
        *recipe_statements(results),
    ]


def remarks(results: Results) -> list[Statement]:
    """Return the rest: an audit's findings, outputs with no full check, and reasons for doubt."""
    return [*audit(results), *concerns.agreement(results), *concerns.caveats(results)]
