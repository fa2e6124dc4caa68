"""Short names for cells and cases, as reports show them.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count.
"""

from collections.abc import Callable, Iterable, Sequence

from harness.analysis.grouping import (
    grouped,
    has_several_dtypes,
    main_dtype,
    parameters_text,
    reportable_cells,
)
from harness.analysis.wording import join_nonempty, listed
from harness.model.accept import distance_text
from harness.model.key import EAGER
from harness.model.results import Cell, Contender, Finding, Pitfall, Results, Serving
from harness.model.units import counted

Namer = Callable[[Cell], str]
"""A function that returns the name to show for a cell."""


def namer(cells: Iterable[Cell], *, dtype: bool = True, threads: bool = True) -> Namer:
    """Return a function that names a cell with just enough detail to tell these cells apart.

    A name, such as "PyTorch gpu:0 float16 compiled", has the device if any cell is not on the CPU.
    It has the dtype and the thread count if the cells differ in them, unless `dtype` or `threads`
    is False. A plain function goes by its own name, if all the cells have one contender.
    """
    cells = list(cells)
    cpu_thread_counts = {cell.threads for cell in cells if cell.device == "cpu"}
    show_device = any(cell.device != "cpu" for cell in cells)
    show_dtype = dtype and has_several_dtypes(cells)
    show_threads = threads and len(cpu_thread_counts) > 1
    contender = contender_namer(cells)
    one_contender = len({cell.contender for cell in cells}) == 1
    usual_dtype = main_dtype(cells)

    def name(cell: Cell) -> str:
        parts: list[str | None] = [contender(cell), cell.implementation]
        if one_contender and _is_named_function(cell):
            parts = [cell.implementation]
        if cell.serving:
            needs_runtime = not (one_contender and cell.serving.model)
            parts = [contender(cell) if needs_runtime else None, *_model_words(cell.serving)]
        if show_device:
            parts.append(cell.device)
        if show_dtype or (cell.serving and cell.dtype != usual_dtype):
            parts.append(cell.dtype)
        if cell.mode != EAGER:
            parts.append(cell.mode)
        if show_threads and cell.device == "cpu":
            parts.append(counted(cell.threads, "thread"))
        return join_nonempty(" ", parts)

    return name


def _model_words(serving: Serving) -> list[str]:
    """Return the words that say which model a cell runs, such as “shipped” and int8."""
    words = [f"“{serving.model}”"] if serving.model else []
    return [*words, "int8"] if serving.quantised else words


def _is_named_function(cell: Cell) -> bool:
    """Return whether a cell ran one of several plain functions, which have a `subject`."""
    return bool(cell.subject and cell.implementation and not cell.serving)


def contender_namer(cells: Iterable[Cell]) -> Namer:
    """Return a function that names a cell's contender: by its display name, or else its label.

    Contenders that share a display name go by their labels.
    """
    names = {cell.contender: cell.contender_name for cell in cells if cell.contender_name}
    labels_by_name = grouped(names, names.__getitem__)
    unique = {label: name for label, name in names.items() if len(labels_by_name[name]) == 1}
    return lambda cell: unique.get(cell.contender, cell.contender)


def case_namer(cells: Iterable[Cell]) -> Namer:
    """Return a function that names a cell's case: in its workload's words, or else by its id.

    Cases that are described alike also get the parameters in which they differ.
    """
    described = {cell.case: cell for cell in cells if cell.case_name}
    names = {}
    for words, alike in grouped(described.values(), lambda cell: cell.case_name or "").items():
        for cell in alike:
            own = [
                f"{key}={value}"
                for key, value in cell.params.items()
                if any(other.params.get(key) != value for other in alike)
            ]
            names[cell.case] = f"{words} with {', '.join(own)}" if own else words
    return lambda cell: names.get(cell.case, cell.case)


class Names:
    """The names that sentences use for the cells, contenders and cases of a run."""

    def __init__(self, cells: Sequence[Cell], contenders: Sequence[Contender] = ()) -> None:
        self.contender = contender_namer(cells)
        self.case = case_namer(cells)
        self.several_dtypes = has_several_dtypes(cells)
        # With one device, dtype and thread count, a case's name alone says what was compared.
        self.one_setting = len({(cell.device, cell.dtype, cell.threads) for cell in cells}) == 1
        self._cell_name = namer(cells, dtype=False)
        self._display_names = {each.label: each.display_name for each in contenders}
        self._wrong = {_code_of(cell) for cell in cells if cell.status == "mismatch"}
        self._cells_by_place = grouped(cells, lambda cell: (cell.case, cell.dtype))

    @classmethod
    def of(cls, results: Results) -> "Names":
        return cls(reportable_cells(results), results.contenders)

    def label(self, label: str) -> str:
        """Name the contender that has this label."""
        return self._display_names.get(label) or label

    def on_device(self, record: Finding | Pitfall) -> str:
        """Name the contender of an audit's finding or of a slow loop, as `contender_name` does."""
        return contender_name(record).replace(record.contender, self.label(record.contender), 1)

    def cell(self, cell: Cell) -> str:
        """Name a cell, without its dtype. A function's bare name is quoted, to read as a name."""
        name = self._cell_name(cell)
        is_bare = _is_named_function(cell) and not name.startswith(f"{self.contender(cell)} ")
        return f"“{name}”" if is_bare else name

    def cell_in_dtype(self, cell: Cell) -> str:
        """Name a cell, with its dtype if the run has several."""
        return with_dtype(self.cell(cell), cell, self.several_dtypes)

    def are_rivals_wrong(self, cell: Cell) -> bool:
        """Return whether a cell has rivals in its case and dtype, which all gave wrong answers."""
        place = self._cells_by_place.get((cell.case, cell.dtype), [])
        return {other.status for other in place if other.id != cell.id} == {"mismatch"}

    def caution(self, cell: Cell) -> str:
        """Return what a reader must know before using a cell, as " (approximate)", or else ""."""
        cautions = []
        if cell.approximate:
            cautions.append("approximate")
        if _code_of(cell) in self._wrong:
            cautions.append("but it is wrong elsewhere")
        return f" ({', '.join(cautions)})" if cautions else ""

    def advised(self, cell: Cell) -> str:
        """Name a cell, with its caution."""
        return self.cell(cell) + self.caution(cell)

    def place(self, cell: Cell) -> str:
        """Name a cell's case, with its dtype if the run has several."""
        return with_dtype(self.case(cell), cell, self.several_dtypes)

    def cases(self, cells: Iterable[Cell], most: int = 3) -> str:
        """List the cases of these cells: "the 64 × 64 product and mine:8"."""
        phrases = [f"the {self.case(cell)}" if cell.case_name else cell.case for cell in cells]
        return listed(phrases, most)

    def where(self, cells: Sequence[Cell], most: int = 3, dtype: bool = False) -> str:
        """Say which cases these cells ran: "for the 64 × 64 product", or by id "at matmul:64".

        `dtype` adds the first cell's dtype, if the run has several.
        """
        text = f"{'for' if cells[0].case_name else 'at'} {self.cases(cells, most)}"
        return with_dtype(text, cells[0], dtype and self.several_dtypes)


def _code_of(cell: Cell) -> tuple[str | None, ...]:
    """Return what cells share if they run the same code. A model cast to a dtype is other code."""
    return cell.contender, cell.implementation, cell.dtype if cell.serving else None


def with_dtype(text: str, cell: Cell, show_dtype: bool) -> str:
    """Return `text`, followed by the cell's dtype if `show_dtype`: "matmul in float16"."""
    return f"{text} in {cell.dtype}" if show_dtype else text


def distance(cell: Cell) -> str:
    """Describe how far a cell's output is off if --accept judged it, and otherwise return "".

    --accept is the user's own test of whether an output is close enough to the true one.
    """
    return distance_text(cell.agreement.measured) if cell.agreement else ""


def contender_name(record: Finding | Pitfall) -> str:
    """Name the contender of an audit's finding or of a slow loop, with any device but the CPU."""
    if record.device == "cpu":
        return record.contender
    return f"{record.contender} {record.device}"


def size_name(cell: Cell) -> str:
    """Name a cell's case without its workload: "256" for matmul:256."""
    prefix = f"{cell.workload}:"
    if cell.case.startswith(prefix):
        return cell.case.removeprefix(prefix)
    parameters = [f"{name}={value}" for name, value in cell.params.items()]
    return join_nonempty(":", [shape_name(cell), *parameters])


def series_name(cell: Cell) -> str:
    """Name a cell's case without its size: "cosine_topk:k=10"."""
    return join_nonempty(":", [cell.workload, parameters_text(cell)])


def shape_name(cell: Cell) -> str:
    """Name a cell's shape: "943x1682", or just "256" for a product of 256x256x256."""
    is_square_product = len(cell.shape) == 3 and len(set(cell.shape)) == 1
    if is_square_product:
        return str(cell.shape[0])
    return "x".join(map(str, cell.shape))
