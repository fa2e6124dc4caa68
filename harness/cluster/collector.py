"""Adding the cases that machines have measured to the results, and saving those now and then.

Merging and saving each go over all of a run's results. Doing so after every case would take time
quadratic in the number of cases, so cases are held back and merged in batches.
"""

import time
from collections.abc import Mapping
from pathlib import Path

from harness.cluster.jobs import CaseReply
from harness.commands.publish import CaseResults, add_cases, save
from harness.model.results import Results
from harness.run.folder import Folder

SAVE_PAUSE_FACTOR = 20  # the pause after a save is this many times as long as the save took


class ResultCollector:
    """Collects machines' replies into `runs`, which holds the results by their folder."""

    def __init__(self, runs: Mapping[Path, Results], folder: Folder) -> None:
        self.runs = runs
        self.folder = folder
        """The whole command's output folder, whose start time gives each run's duration."""
        self.next_save = 0.0
        """The earliest time.monotonic() at which to save again."""
        self.unmerged: dict[Path, list[CaseResults]] = {}
        """The measured cases that wait for the next `merge`, by their run's folder."""

    def add(self, path: Path, machine: str, reply: CaseReply) -> None:
        """Record a machine's reply to one case, for the run whose folder is `path`.

        The case's measurements wait for the next `merge`. The rest is recorded at once.
        """
        results = self.runs[path]
        for cell in reply.measured.cells:
            cell.machine = machine
        self.unmerged.setdefault(path, []).append(reply.measured)
        results.sources |= reply.sources  # the text of the workload files
        results.own_modules |= reply.own_modules  # the hashes of the user's other modules
        _record_versions(results, machine, reply)
        if reply.log:
            with Folder(path).log.open("a", encoding="utf-8") as log:
                log.write(f"\n=== {machine}\n{reply.log}")

    def merge(self) -> list[Path]:
        """Add the waiting cases to the results, unsaved, and return the changed runs' folders."""
        paths = list(self.unmerged)
        for path in paths:
            add_cases(self.runs[path], self.unmerged[path])
            del self.unmerged[path]
        return paths

    def save_if_due(self) -> None:
        """Merge and save the waiting cases, unless the last save was too recent."""
        start = time.monotonic()
        if not self.unmerged or start < self.next_save:
            return
        for path in self.merge():
            save(self.runs[path], path, self.folder)
        self.next_save = time.monotonic() + SAVE_PAUSE_FACTOR * (time.monotonic() - start)


def _record_versions(results: Results, machine: str, reply: CaseReply) -> None:
    """Record the versions of the modules that each framework loaded on a machine.

    A version that differs from the one on record adds a warning to `results`.
    """
    for contender in results.contenders:
        for module, version in reply.modules.get(contender.label, {}).items():
            recorded = contender.modules.setdefault(module, version)
            if recorded == version:
                continue
            warning = f"{machine} has {module} {version}, where another machine has {recorded}"
            if warning not in results.warnings:
                results.warnings.append(warning)
