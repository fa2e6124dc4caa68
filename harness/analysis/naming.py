"""Short names for cells and cases, as reports show them.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count.
"""

from collections.abc import Callable, Iterable

from harness.analysis.grouping import has_several_dtypes, parameters_text
from harness.analysis.wording import join_nonempty
from harness.model.accept import distance_text
from harness.model.key import EAGER
from harness.model.results import Cell, Finding, Pitfall
from harness.model.units import counted

Namer = Callable[[Cell], str]
"""A function that returns the name to show for a cell."""


def namer(cells: Iterable[Cell], *, dtype: bool = True, threads: bool = True) -> Namer:
    """Return a function that names a cell with just enough detail to tell these cells apart.

    A name, such as "torch gpu:0 float16 compiled", has the device if any cell is not on the CPU.
    It has the dtype and the thread count if the cells differ in them, unless `dtype` or `threads`
    is False.
    """
    cells = list(cells)
    cpu_thread_counts = {cell.threads for cell in cells if cell.device == "cpu"}
    show_device = any(cell.device != "cpu" for cell in cells)
    show_dtype = dtype and has_several_dtypes(cells)
    show_threads = threads and len(cpu_thread_counts) > 1

    def name(cell: Cell) -> str:
        parts = [cell.contender, cell.implementation]
        if show_device:
            parts.append(cell.device)
        if show_dtype:
            parts.append(cell.dtype)
        if cell.mode != EAGER:
            parts.append(cell.mode)
        if show_threads and cell.device == "cpu":
            parts.append(counted(cell.threads, "thread"))
        return join_nonempty(" ", parts)

    return name


def case_namer(cells: Iterable[Cell]) -> Namer:
    """Return a function that names a cell's case.

    If these cells' cases differ only in their parameters, the name is just those: "model=lstm".
    """
    workload_and_shape = {cell.case: (cell.workload, *cell.shape) for cell in cells}
    several_cases = len(workload_and_shape) > 1
    only_parameters_differ = several_cases and len(set(workload_and_shape.values())) == 1

    def name(cell: Cell) -> str:
        if only_parameters_differ and cell.params:
            return parameters_text(cell)
        return cell.case

    return name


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
