"""The `Run` that every stage after discovery works with, and how a stage reports its progress.

*Discovery* is the first stage. It starts the *workers*, which are the processes that run
frameworks, and asks what they can run. A *contender* is a framework in one Python interpreter.
"""

import threading
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol

from harness import __version__
from harness.model.results import TIMING, Results
from harness.planning.plan import Discovery
from harness.run.pool import Pool
from harness.wire import messages
from harness.wire.errors import Failure
from harness.wire.models import Written
from harness.workloads.cross_checked import CrossCheckedWorkload


class Progress(Protocol):
    """A function that shows the user what the run is doing."""

    def __call__(self, step: str, detail: str = "", machine: str = "") -> None:
        """Report a `step`, such as a case's title. `machine` names one of a cluster's machines."""


def silent(step: str, detail: str = "", machine: str = "") -> None:
    """Show nothing. This is the `Progress` of a run that nobody watches."""


@dataclass(frozen=True)
class Run(Discovery):
    """What a command works with: all that was discovered, and the running workers."""

    pool: Pool
    """The worker processes."""
    progress: Progress
    written_models: dict[Hashable, Written | Failure] = field(default_factory=dict)
    """The .onnx files that have been made for a model's variants, or why one could not be."""
    original_lock: threading.Lock = field(default_factory=threading.Lock)
    """Held by a cell that is judged beside others while it asks the original model's worker."""

    def record_modules(self, results: Results) -> None:
        """Add to the results the modules that the running workers have loaded so far.

        If the run has functions of the user's, their sources and hashes are added too.
        """
        records_by_label = {record.label: record for record in results.contenders}
        # A cross-checked workload is made of the user's functions, checked against each other.
        has_user_code = any(isinstance(case.workload, CrossCheckedWorkload) for case in self.cases)
        for worker in list(self.pool.workers.values()):
            contender_label = worker.key.spec.label
            record = records_by_label.get(contender_label)
            if not (worker.running and record):
                continue
            with suppress(Failure):
                # An installed package's name maps to its version, and any other module's name to a
                # hash of its source.
                loaded_modules = worker.request(messages.ListModules())
                record.modules = loaded_modules | record.modules  # earlier entries are kept
                if has_user_code:
                    code = worker.request(messages.ReadOwnCode())
                    results.sources |= code.sources
                    results.own_modules |= code.hashes

    def new_results(self, **fields: Any) -> Results:
        """Return results that describe this run, started now, with these further fields."""
        sources: dict[str, str] = {}
        for case in self.cases:
            sources.update(case.workload.sources())
        return Results(
            harness=__version__,
            timing=TIMING,  # the version number of the timing method
            started=datetime.now(UTC).replace(microsecond=0),
            machine=self.machine,
            settings=self.settings,
            contenders=[contender.record for contender in self.contenders],
            warnings=self.warnings,
            sources=sources,
            **fields,
        )
