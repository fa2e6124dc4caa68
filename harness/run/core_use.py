"""How many cores a cell kept busy in its turns, and how long it waited for one.

A *cell* is one implementation run on one input, and a *turn* is one timed sample of it. Its
*helpers* are the threads and child processes that work for the thread that makes the calls.
*Neighbours* are the other programs on the machine.
"""

import math

from harness.run.cell import Measurement
from harness.run.machine import CPU_TICK_S

# Helpers that use less than this share of a core are taken to do none of the work.
IDLE_HELPERS_SHARE = 0.05
# A cell loses its rank for using 15% more cores than it may, so an error must stay under that.
MOST_CPU_ERROR = 0.15


def cores_busy(cell: Measurement) -> float | None:
    """Return the mean number of cores that the cell used, or None if its turns were too short.

    Where CPU time is counted in ticks, each turn is charged a whole number of them. That is out by
    half a tick at most, as a standard deviation, and three deviations are allowed for.
    """
    turns = cell.turns.values()
    error_s = 3 * (CPU_TICK_S / 2) * math.sqrt(len(turns))
    if error_s > MOST_CPU_ERROR * cell.turns_wall_s:
        return None
    return sum(turn.cpu_s for turn in turns) / cell.turns_wall_s


def core_wait(cell: Measurement, neighbour_cores: float) -> float:
    """Return the cell's wait for a core, as a share of wall time, as far as neighbours caused it.

    TensorFlow's threads queue behind each other even on a quiet machine (0.66 of the time at
    256×256). That is its own speed, and no disturbance. So the wait is capped at `neighbour_cores`,
    the number of cores that other programs kept busy.
    """
    share = cell.core_wait_share
    if share is None:
        share = _missing_cores(cell, neighbour_cores)
    return min(share, neighbour_cores)


def _missing_cores(cell: Measurement, neighbour_cores: float) -> float:
    """Return by how many cores the machine was too small for the cell and its neighbours together.

    That many threads were waiting on average, so it stands for the wait on systems that report
    none. A cell whose helpers work is taken to want all the threads that it was given.
    """
    helpers_cpu_s = sum(turn.helpers_cpu_s for turn in cell.turns.values())
    has_helpers = helpers_cpu_s > IDLE_HELPERS_SHARE * cell.turns_wall_s
    wanted_cores = cell.remote.key.threads if has_helpers else 1
    return max(wanted_cores + neighbour_cores - cell.remote.run.machine.cores, 0.0)
