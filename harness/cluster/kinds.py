"""Which machines may share a run under --spread: those alike in hardware and versions."""

from collections.abc import Mapping

from harness.analysis.grouping import grouped
from harness.analysis.wording import listed
from harness.model.conditions import Fingerprint
from harness.model.results import Results


def _facts(outline: Results) -> dict[str, str]:
    """With each detail by itself, so that a difference can be named."""
    facts: dict[str, str] = {}
    for what, value in Fingerprint(outline).required_within_a_run().items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        facts |= {what + f" ({key})" * bool(key): str(each) for key, each in parts}
    return facts


def unlike(outlines: Mapping[str, Results]) -> dict[str, str]:
    """Why each machine is not of the kind that is taken.

    That is the kind with most of the frameworks named, then the most machines, GPUs and cores.
    """
    facts = {name: _facts(outline) for name, outline in outlines.items()}

    def merit(names: list[str]) -> tuple[int, ...]:
        first = outlines[names[0]]
        able = sum(not each.problem for each in first.contenders) * bool(first.settings.frameworks)
        return able, len(names), len(first.machine.gpus), first.machine.cores

    taken = max(grouped(facts, lambda name: frozenset(facts[name].items())).values(), key=merit)
    ours, found = facts[taken[0]], {}
    for name, theirs in facts.items():
        if differing := [what for what in ours | theirs if ours.get(what) != theirs.get(what)]:
            how = (f"{what} is {theirs.get(what)}, not {ours.get(what)}" for what in differing)
            found[name] = f"--spread takes only machines like {taken[0]}, and {listed(how, 3)}"
    return found
