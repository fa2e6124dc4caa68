"""Printing the evidence for what `--explain` concluded, in a terminal."""

from rich.console import Console

from harness.analysis import causes
from harness.analysis.wording import Statement
from harness.model.explanation import Cost
from harness.model.results import Results, seconds
from harness.model.units import duration
from harness.views.terminal import draw

_MOST_COSTS = 4


def show_observations(results: Results, console: Console) -> None:
    """Print, once for each answer, what was observed of the slowest call that it is about."""
    cores = results.machine.physical_cores or results.machine.cores
    on_machine = f" on {results.machine.name}" if results.machine.name else ""
    for group in causes.with_same_answer(results):
        item, conclusion = group[0], causes.conclusion(group)
        explanation = item.explanation
        others = [trial for trial in explanation.trials if trial is not item.best]
        texts = {
            "Libraries": causes.libraries_text(explanation),
            "Time": causes.time_text(item, cores),
            "Lines": "\n".join(_line_text(cost) for cost in explanation.lines[:_MOST_COSTS]),
            "Operations": ", ".join(
                f"{cost.name} {cost.share:.0%}" for cost in explanation.operations[:_MOST_COSTS]
            ),
            "Limit": causes.limit_text(item),
            "Tried": "\n".join(f"With {t.name}: {causes.trial_outcome(t)}" for t in others),
            "Note": ". ".join(explanation.notes),
        }
        statements = [
            Statement(conclusion.topic + on_machine, f"a call takes {duration(seconds(item.cell))}")
        ]
        statements += [Statement(f"  {topic}", text) for topic, text in texts.items() if text]
        draw([], statements, console)


def _line_text(cost: Cost) -> str:
    return f"{cost.share:4.0%}  {cost.name}  {cost.text}".rstrip()
