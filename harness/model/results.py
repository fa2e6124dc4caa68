"""The top level of results.json, from which every view of a run is drawn.

The models of its parts are defined in `setup` and `cell`, and can all be imported from here.

A *case* is one computation at one size. A *contender* is a framework in one Python environment, and
its *adapter* is the harness's plugin for it. A *cell* is one case run one way by one contender.
Large outputs are compared only on a selection of their values, the *checked rows*.

`compare` times cells. With --preset pitfalls it also times slow loops, which the report ranks as
the *pitfalls ladder*. `audit` puts questions with known answers to a framework's own functions, and
to the *safe recipe*: the code that the adapter uses in their place.
"""

# Pydantic copies a mutable default for each instance, so the lists and dicts below are safe.
# ruff: noqa: RUF012

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Final, Literal

from harness.model.cell import (
    FAILURES,
    Agreement,
    Cell,
    Clocks,
    Latency,
    Parameters,
    Phases,
    Sketch,
    Verdict,
    Versus,
    seconds,
)
from harness.model.explanation import Explanation
from harness.model.record import Record
from harness.model.serving import Serving
from harness.model.setup import ARGUMENTS, Contender, Gpu, InputFile, Machine, Settings
from harness.wire.errors import Status

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "ARGUMENTS",
    "FAILURES",
    "FORMAT",
    "KEEP_MEMORY",
    "KEPT_BYTES",
    "TIMING",
    "Agreement",
    "Cell",
    "Clocks",
    "Contender",
    "Distance",
    "Finding",
    "Gpu",
    "InputFile",
    "Latency",
    "Machine",
    "Parameters",
    "Phases",
    "Pitfall",
    "Results",
    "Serving",
    "Settings",
    "Sketch",
    "Status",
    "Verdict",
    "Versus",
    "seconds",
]

FORMAT: Final = 1  # the file format's version, raised by a change that older releases cannot read
TIMING: Final = 3  # the timing method of this release; docs/results.md describes each
KEPT_BYTES: Final = 2_000_000_000  # about the most freed memory that mallopt can tell glibc to keep
# The environment variables that make glibc keep freed memory instead of returning it to the system.
KEEP_MEMORY: Final = f"MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_={KEPT_BYTES}"


class Distance(Record):
    """How far apart the outputs of two cells of one case and dtype are."""

    cells: tuple[str, str]
    """The ids of the two cells."""
    largest: float | None
    """The largest absolute difference over the checked rows, or null if that is not finite."""


class Pitfall(Record):
    """A slow way to write all-pairs cosine, timed on a sample of the pairs."""

    case: str
    contender: str
    device: str
    dtype: str
    name: str
    code: str  # the slow loop's source
    status: Status
    reason: str | None = None
    pairs: int
    """The number of pairs that this way computes for the whole matrix."""
    pairs_measured: int = 0
    """The number of pairs in the sample."""
    measured_s: float | None = None
    """The time that the sample took."""
    projected_s: float | None = None
    """The time for all the pairs, projected from the sample and not measured."""
    early_pair_s: float | None = None
    """The median time of a pair in the sample's first quarter."""
    late_pair_s: float | None = None
    """The median time of a pair in the sample's last quarter."""
    at_least: bool = False
    """Whether the time of a pair was still growing, so that `projected_s` is a lower bound."""
    note: str | None = None  # if `at_least`, a remark on how much the time of a pair grew


class Finding(Record):
    """One question that an audit put to a framework's built-in function, with the answer."""

    id: str
    """A name that is the same for the same question in another audit."""
    topic: str
    """The heading under which reports show the finding."""
    question: str
    contender: str
    device: str
    dtype: str
    expected: str
    got: str
    outcome: Literal["right", "wrong", "unsupported", "error"]
    adapter_got: str | None = None
    """The answer of the adapter's safe recipe to the same question, or null if it gave none."""
    function: str | None = None
    """The function that was asked, such as torch.nn.functional.cosine_similarity."""


class Results(Record):
    """Everything that one run of `compare` or `audit` measured."""

    format: Literal[1] = FORMAT
    kind: Literal["compare", "audit"]
    harness: str
    """The version of the harness that wrote these results."""
    timing: int = 1  # the default is for files without this field; a new run sets it to TIMING
    """The method by which samples were taken. Times by different methods are not comparable."""
    started: datetime
    wall_s: float = 0.0
    """The time that the run took."""
    complete: bool = False  # whether the run finished, with no case left in `pending`
    command: str
    """The command that repeats the run."""
    machine: Machine
    settings: Settings
    contenders: list[Contender]
    inputs: list[InputFile] = []
    sources: dict[str, str] = {}
    """The text of each workload file, by file name."""
    own_modules: dict[str, str] = {}
    """A hash of each other module of the user's that was loaded, by name."""
    pending: list[str] = []
    """The cases that an interrupted run has yet to measure."""
    cells: list[Cell] = []
    distances: list[Distance] = []
    ways: list[Pitfall] = []
    """The slow ways of the pitfalls ladder."""
    explanations: list[Explanation] = []
    """What --explain found."""
    findings: list[Finding] = []
    """An audit's questions and answers."""
    warnings: list[str] = []
    gate: list[str] = []
    """One line for each slowdown that made --fail-slower fail the run."""
    left_out: dict[str, str] = {}
    """The cluster's machines that took no part or dropped out, each with the reason."""

    @property
    def exit_status(self) -> int:
        """The command's exit status: 0 if something was measured and nothing failed, else 1."""
        statuses = {cell.status for cell in self.cells} | {pitfall.status for pitfall in self.ways}
        outcomes = {finding.outcome for finding in self.findings}
        # A wrong answer is what an audit looks for, so it counts as a measurement, not a failure.
        measured = "ok" in statuses or "right" in outcomes or "wrong" in outcomes
        failed = "error" in outcomes or not statuses.isdisjoint(FAILURES)
        cluster_left_cases = bool(self.settings.cluster and self.pending)
        if not measured or failed or self.gate or cluster_left_cases:
            return 1
        return 0

    def by_case(self) -> dict[str, list[Cell]]:
        """Return the cells of each case, in the order of the run."""
        cases: dict[str, list[Cell]] = {}
        for cell in self.cells:
            cases.setdefault(cell.case, []).append(cell)
        return cases

    # The methods below import the views late, because the views import this module.

    def to_dataframe(self) -> pd.DataFrame:
        """Return a table with one row for each cell or, for an audit, for each finding."""
        import pandas as pd

        from harness.views.records import flat_rows

        return pd.DataFrame(flat_rows(self))

    def __str__(self) -> str:
        from harness.views.display import plain_text

        return plain_text(self)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from harness.views.display import notebook_html

        return notebook_html(self)
