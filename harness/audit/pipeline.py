"""The pipeline behind `audit`: options → contenders → findings → results."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness import __version__, machine
from harness.audit.answers import cosines, products
from harness.audit.own_data import own_data, telling_rows
from harness.audit.repeats import same_bits
from harness.audit.subject import Subject
from harness.dtypes import DTYPES
from harness.errors import InputError, Interrupted
from harness.inputs import describe_inputs, read_data
from harness.options import command_line, parse_options
from harness.plan import devices_for, require_possible
from harness.results import Finding, Results, Settings
from harness.run.folder import claim
from harness.run.roster import Entrant, Progress, assemble, gpu_notes
from harness.run.workers import Key, Pool
from harness.worker.arrays import Array
from harness.workloads.cosine import WORKLOAD as COSINE

STORED_DTYPES = [name for name, dtype in DTYPES.items() if dtype.precision == "strict"]


def run_audit(
    options: Mapping[str, Any], out: Path | None, progress: Progress, announce: Progress
) -> tuple[Results, Path]:
    started = time.monotonic()
    given = parse_options(options)
    # A user's numbers need not fit the half types, so those are audited on them only when named.
    if "data" not in given:
        given.setdefault("dtypes", STORED_DTYPES)
    settings = Settings(**given)
    if set(settings.dtypes) - set(STORED_DTYPES):
        raise InputError("an audit finds out whether float32 is tf32: give --dtypes float32")
    command = command_line(settings, "audit")
    if not settings.data and settings.dtypes == Settings().dtypes:
        command += " --dtypes float32"  # which only `compare` takes for granted
    settings.threads = [machine.usable_cores()]
    with claim(out) as folder, Pool(folder.scratch, folder.log, settings.timeout) as pool:
        data = read_data(settings, settings.data)
        for matrix in data:
            announce(f"{matrix.name}: {matrix.summary}")
        entrants = assemble(pool, settings.frameworks, settings.threads[0], [COSINE], progress)
        described, warnings = machine.describe(), list[str]()
        if settings.devices != ["cpu"]:
            described.no_gpu, warnings = gpu_notes(pool, entrants, settings.threads[0])
        require_possible(settings, entrants, described.no_gpu)
        results = Results(
            kind="audit",
            harness=__version__,
            started=datetime.now(UTC).replace(microsecond=0),
            command=command,
            machine=described,
            settings=settings,
            contenders=[entrant.record for entrant in entrants],
            inputs=describe_inputs(data, []),
            warnings=warnings,
        )
        try:
            rows = telling_rows(data[0]) if data else None
            for subject in _subjects(pool, entrants, results):
                progress(f"auditing {subject.key.spec.label} on {subject.key.device}")
                results.findings += _findings(subject, settings, rows)
                for key, worker in pool.workers.items():  # three a contender would add up
                    if key.spec == subject.key.spec:
                        worker.close()
            results.complete = True
        except KeyboardInterrupt:
            raise Interrupted(results, folder.path) from None
        finally:
            results.wall_s = time.monotonic() - started
            folder.publish(results)
    return results, folder.path


def _subjects(pool: Pool, entrants: Sequence[Entrant], results: Results) -> Iterator[Subject]:
    """Those that can be asked. The others leave a warning, or if they are broken an error."""
    settings = results.settings
    for entrant in entrants:
        label, failure = entrant.spec.label, entrant.failure
        if failure and failure.status != "unavailable":
            results.findings.append(
                Finding(
                    id=f"Starting/{label}",
                    topic="Starting",
                    question="importing the framework",
                    contender=label,
                    device="cpu",
                    dtype="any",
                    expected="it starts",
                    got=failure.reason,
                    outcome="error",
                )
            )
            continue
        for device in devices_for(entrant, settings, entrants):
            if device in entrant.record.devices:
                yield Subject(pool, Key(entrant.spec, device, settings.threads[0]))
            else:
                why = failure.reason if failure else f"it has no {device}"
                results.warnings.append(f"{label} was not audited: {why}")


def _findings(subject: Subject, settings: Settings, rows: Array | None) -> list[Finding]:
    dtypes = [DTYPES[name] for name in settings.dtypes]
    found = [*cosines(subject, dtypes), *products(subject, dtypes)]
    if rows is not None:
        found += [finding for dtype in dtypes for finding in own_data(subject, dtype, rows)]
    return [*found, *same_bits(subject, dtypes)]
