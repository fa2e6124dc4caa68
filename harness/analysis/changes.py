"""What differs between the set-ups of two runs: versions, machine, options and inputs."""

from dataclasses import dataclass

from harness.model.conditions import (
    Fingerprint,
    changed_modules,
    inputs_for_workload,
    report_rows,
)
from harness.model.results import Cell, Results


@dataclass(frozen=True)
class Change:
    """One row of the set-up that differs between two runs. A run that lacks it has "none"."""

    what: str
    old: str
    new: str


def setup_changes(old: Results, new: Results) -> list[Change]:
    """Return every difference in machine, options, inputs and software between two runs."""
    old_fingerprint, new_fingerprint = Fingerprint(old), Fingerprint(new)
    in_both = _installed_contenders(old) & _installed_contenders(new)
    old_rows = _setup_rows(old_fingerprint, detailed=in_both)
    new_rows = _setup_rows(new_fingerprint, detailed=in_both)
    if old_fingerprint.rounded_memory() == new_fingerprint.rounded_memory():
        del old_rows["memory"], new_rows["memory"]
    for change in _module_changes(old_fingerprint, new_fingerprint):
        old_rows[change.what] = change.old
        new_rows[change.what] = change.new
    return [
        Change(label, old_rows.get(label, "none"), new_rows.get(label, "none"))
        for label in old_rows | new_rows
        if old_rows.get(label) != new_rows.get(label)
    ]


def changes_for(cell: Cell, old: Results, new: Results) -> list[Change]:
    """Return the set-up changes, less those of contenders and workloads other than the cell's."""

    def narrowed(run: Results) -> Results:
        contenders = [record for record in run.contenders if record.label == cell.contender]
        inputs = inputs_for_workload(run, cell.workload)
        return run.model_copy(update={"contenders": contenders, "inputs": inputs})

    return setup_changes(narrowed(old), narrowed(new))


def unchanged_cells(old: Results, new: Results) -> set[str]:
    """Return the ids of the new run's cells that ran exactly the code that they ran before.

    Other data makes other work, so if a data file changed, no cell counts as unchanged.
    """
    if _data_hashes(old) != _data_hashes(new):
        return set()
    old_fingerprint, new_fingerprint = Fingerprint(old), Fingerprint(new)
    # The answer is the same for all of a contender's cells of one workload, so ask once for each.
    combinations = {(cell.contender, cell.workload) for cell in new.cells}
    unchanged = {
        (label, workload)
        for label, workload in combinations
        if new_fingerprint.ran_same_code(old_fingerprint, label, workload)
    }
    return {cell.id for cell in new.cells if (cell.contender, cell.workload) in unchanged}


def _data_hashes(results: Results) -> list[str]:
    """Return the hashes of a run's data files. Of its inputs, only those have a shape."""
    return [file.sha256 for file in results.inputs if file.shape is not None]


def machine_facts(results: Results) -> dict[str, str]:
    """Return the report rows that describe the machine and the harness, as text by label."""
    return Fingerprint(results).platform_rows()


def input_facts(results: Results) -> dict[str, str]:
    """Return the report rows that give the hash of each input, as text by label."""
    return report_rows(Fingerprint(results).inputs())


def _installed_contenders(results: Results) -> set[str]:
    """Return the labels of the contenders that reported a version."""
    return {contender.label for contender in results.contenders if contender.version}


def _setup_rows(fingerprint: Fingerprint, detailed: set[str]) -> dict[str, str]:
    """Return the rows of a run's set-up that are not empty, as text by label.

    A contender whose label is not in `detailed` gets only its version. That is enough for one
    that came or went.
    """
    rows = fingerprint.platform_rows() | fingerprint.option_rows()
    rows |= report_rows(fingerprint.inputs())
    for label, contender in fingerprint.contenders.items():
        for detail, text in contender.rows.items():
            if detail == "version" or label in detailed:
                rows[f"{label} {detail}"] = text
    return {label: text for label, text in rows.items() if text}


def _module_changes(old: Fingerprint, new: Fingerprint) -> list[Change]:
    """Return the changes in the modules that each contender loaded in both runs."""
    changes = []
    for label, contender in new.contenders.items():
        if label not in old.contenders:
            continue
        old_modules = old.contenders[label].record.modules
        new_modules = contender.record.modules
        # The framework and its adapter are modules too, but they have rows of their own.
        listed_already = (contender.record.version, contender.short_adapter_hash)
        for name in changed_modules(old_modules, new_modules):
            if new_modules[name] not in listed_already:
                changes.append(Change(f"module {name}", old_modules[name], new_modules[name]))
    return changes
