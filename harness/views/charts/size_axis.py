"""The horizontal axis of a chart that shows several cases of one workload.

If the cases differ in one number alone, the side of a square shape or the density, the axis is a
log scale of that number. Otherwise it lists the cases by name, from the least work to the most.

A *case* is a workload at one shape, and a *cell* is one implementation run on one case. *Density*
is the share of a sparse matrix's elements that are not zero.
"""

import re
from dataclasses import dataclass

from harness.analysis.grouping import arithmetic_size, series
from harness.analysis.naming import shape_name, size_name
from harness.analysis.wording import percent
from harness.model.results import Cell
from harness.views.charts import plot
from harness.views.charts.plot import Spec
from harness.views.table import Formatter

# To leave room for labels, ticks are more than this share of the data's span apart, on a log scale.
_MIN_TICK_SPACING = 0.18


@dataclass(frozen=True)
class SizeAxis:
    """A horizontal axis, with the position of each case on it."""

    spec: Spec
    """The axis in the form that plotly.js takes."""
    positions: dict[str, float]
    """The x coordinate of each case, by the case's name."""
    continuous: bool
    """Whether the axis is a scale of numbers, so that a line between two cases means something."""


def size_axis(cells: list[Cell]) -> SizeAxis:
    """Return the axis that suits the cases of these cells."""
    cell_by_case = {cell.case: cell for cell in sorted(cells, key=arithmetic_size)}
    one_per_case = list(cell_by_case.values())
    if len(one_per_case) > 1:
        if sides := _side_by_case(one_per_case):
            return _numeric_axis(sides, "{:.0f}".format, "size")
        if densities := _density_by_case(one_per_case):
            return _numeric_axis(densities, percent, "density")
    spec = plot.named_axis(_short_names(one_per_case))
    positions: dict[str, float] = {case: index for index, case in enumerate(cell_by_case)}
    return SizeAxis(spec, positions, continuous=False)


def _short_names(cells: list[Cell]) -> list[str]:
    """Name each case by the parts of its id in which the cases differ, to keep labels short."""
    parts_by_case = [re.split("[:,]", size_name(cell)) for cell in cells]
    shared = set(parts_by_case[0]).intersection(*parts_by_case)
    names = [", ".join(part for part in parts if part not in shared) for parts in parts_by_case]
    return names if all(names) else [size_name(cell) for cell in cells]


def _side_by_case(cells: list[Cell]) -> dict[str, float] | None:
    """Return each case's side, or None unless all are square and have the same parameters."""
    if len({series(cell) for cell in cells}) != 1:  # a series is a workload with its parameters
        return None
    sides = {}
    for cell in cells:
        is_square = len(set(cell.shape)) == 1
        if not is_square or cell.shape[0] == 0:  # a log scale has no zero
            return None
        sides[cell.case] = float(cell.shape[0])
    return sides


def _density_by_case(cells: list[Cell]) -> dict[str, float] | None:
    """Return each case's density, or None unless all have one shape and a different density."""
    if len({shape_name(cell) for cell in cells}) != 1:
        return None
    densities: dict[str, float] = {}
    for cell in cells:
        density = cell.params.get("density")
        if not isinstance(density, float) or density == 0 or density in densities.values():
            return None
        densities[cell.case] = density
    return densities


def _numeric_axis(positions: dict[str, float], formatter: Formatter, title: str) -> SizeAxis:
    """Return a log axis with a tick at each case's position that has room for its label."""
    values = sorted(positions.values())
    min_tick_ratio = (values[-1] / values[0]) ** _MIN_TICK_SPACING
    ticks = [values[0]]
    for value in values:
        if value > ticks[-1] * min_tick_ratio:
            ticks.append(value)
    spec = plot.log_axis(values, formatter, title)
    spec["tickvals"] = ticks
    spec["ticktext"] = [formatter(tick) for tick in ticks]
    spec["tickangle"] = 0
    return SizeAxis(spec, positions, continuous=True)
