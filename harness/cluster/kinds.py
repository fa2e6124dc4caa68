"""The choice of the machines that may share a run under --spread.

--spread shares one run's cases out among a cluster's machines. Machines are of one kind if they are
alike in their *conditions*: hardware, system and versions. Only one kind takes part, so that all
the times in the run are comparable.
"""

from collections.abc import Mapping

from harness.analysis.grouping import grouped
from harness.analysis.wording import listed
from harness.model.conditions import Fingerprint
from harness.model.results import Results


def machines_to_leave_out(metadata: Mapping[str, Results]) -> dict[str, str]:
    """Choose one kind of machine, and return for each other machine the reason to leave it out.

    `metadata` holds, by machine name, each machine's results before anything is measured. The
    chosen kind is the one that can run most of the frameworks that the user named. Ties go to the
    kind with the most machines, then the most GPUs, then the most cores.
    """
    conditions = {name: _conditions_as_text(results) for name, results in metadata.items()}
    kinds = grouped(conditions, lambda name: frozenset(conditions[name].items()))

    def preference(names: list[str]) -> tuple[int, ...]:
        results = metadata[names[0]]
        machine = results.machine
        return _named_frameworks_available(results), len(names), len(machine.gpus), machine.cores

    chosen_kind = max(kinds.values(), key=preference)
    example = chosen_kind[0]
    reasons = {}
    for name in conditions:
        differences = _describe_differences(conditions[example], conditions[name])
        if differences:
            summary = listed(differences, most=3)
            reasons[name] = f"--spread takes only machines like {example}, and {summary}"
    return reasons


def _conditions_as_text(results: Results) -> dict[str, str]:
    """Return the conditions that the machines must share, as text by name.

    A condition that is a dict, such as a framework's build, is split up so that a message can name
    the one entry that differs.
    """
    conditions = {}
    for name, value in Fingerprint(results).required_within_a_run().items():
        if isinstance(value, dict):
            for key, entry in value.items():
                conditions[f"{name} ({key})"] = str(entry)
        else:
            conditions[name] = str(value)
    return conditions


def _named_frameworks_available(results: Results) -> int:
    """Count the user's --frameworks that a machine can run, or return 0 if none were named."""
    if not results.settings.frameworks:
        return 0
    return sum(1 for contender in results.contenders if not contender.problem)


def _describe_differences(wanted: dict[str, str], actual: dict[str, str]) -> list[str]:
    """Return a clause for each condition that differs: "the machine's cores is 4, not 8"."""
    return [
        f"{name} is {actual.get(name)}, not {wanted.get(name)}"
        for name in wanted | actual
        if actual.get(name) != wanted.get(name)
    ]
