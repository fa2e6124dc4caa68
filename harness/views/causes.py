"""Printing what `--explain` found in a terminal. Each answer ends with the lines to paste."""

from rich.console import Console
from rich.text import Text

from harness.analysis import causes
from harness.analysis.wording import Statement
from harness.model.explanation import Cost
from harness.model.results import Results, seconds
from harness.model.units import duration
from harness.views.escapes import escape_for_terminal
from harness.views.terminal import draw

_MOST_COSTS = 4


def show_causes(results: Results, console: Console) -> None:
    """Print each answer once, with the observations of the slowest call that it is about."""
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
        statements.append(Statement("  Answer", conclusion.text, "good" if item.best else "plain"))
        draw([], statements, console)
        if item.best:
            # These lines are neither indented nor wrapped, so that they can be copied as they are.
            console.print(Text("  To paste:", "bold"))
            console.print(Text(escape_for_terminal(item.best.paste)), soft_wrap=True)


def _line_text(cost: Cost) -> str:
    return f"{cost.share:4.0%}  {cost.name}  {cost.text}".rstrip()
