"""A remedy, and the cell that runs a subject with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from harness.model.shell import set_variable
from harness.planning.plan import PlannedCell
from harness.run.cell import Measurement
from harness.run.remote_cell import RemoteCell
from harness.wire.arrays import Array, Operand, Stored, store_operand


@dataclass(frozen=True)
class Remedy:
    """One change to the way in which a subject is run. A field left alone changes nothing."""

    name: str
    """It completes "With …"."""
    advice: str = ""
    """What the user writes for a change that `environment` and `code` do not show."""
    environment: Mapping[str, str | None] = field(default_factory=dict)
    """Variables to start Python with. None removes one."""
    code: str = ""
    """Python to run once, before the first call."""
    threads: int | None = None
    mode: str | None = None
    dtype: str | None = None
    convert: Callable[[Array], Array] | None = None
    """Applied to each dense operand, once, before any call is timed."""

    @property
    def paste(self) -> str:
        """The lines that apply it to the user's own program."""
        lines = [set_variable(name, value) for name, value in self.environment.items()]
        return "\n".join(filter(None, [*lines, self.code, self.advice]))


def with_remedy(subject: Measurement, remedy: Remedy) -> Measurement:
    """Return a new cell, not yet opened, that does the subject's work with the remedy."""
    run, reference, planned = subject.remote.run, subject.remote.reference, subject.remote.planned
    key = planned.key._replace(
        # A name of its own gives it a worker of its own, which `code` is free to change.
        implementation=f"{planned.key.implementation or ''} with {remedy.name}".strip(),
        threads=remedy.threads or planned.key.threads,
        mode=remedy.mode or planned.key.mode,
        dtype=remedy.dtype or planned.key.dtype,
    )
    spec = planned.spec.with_environment(remedy.environment)
    # A model's task is complete only once its file has been made.
    task = subject.remote.task if planned.variant else planned.task
    task = replace(task, mode=remedy.mode or task.mode, preamble=remedy.code)
    remedied = PlannedCell(key, planned.case, spec, task, refusal=None, variant_of=planned)
    if planned.variant:  # unlike a proposed variant, a remedy fails if it is not accurate enough
        remedied = replace(remedied, variant=replace(planned.variant, proposed=False))
    remote = RemoteCell(run, remedied, reference)
    if remedy.convert:
        remote.operands = [
            _converted(each, remedy, reference.new_stem()) for each in remote.operands
        ]
    return Measurement(remote)


def _converted(operand: Operand, remedy: Remedy, stem: str) -> Operand:
    if not (isinstance(operand, Stored) and remedy.convert):
        return operand
    original = operand.read()
    converted = remedy.convert(original)
    return operand if converted is original else store_operand(converted, stem)
