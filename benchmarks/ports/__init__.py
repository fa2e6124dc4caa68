"""Right ports of one function to several frameworks, each with a port that is subtly wrong.

The labels "right" and "wrong" are model-labelled, from the mathematics of each slip.
"""

from benchmarks.ports import algebra, gradients, layers, reductions  # noqa: F401
from benchmarks.ports.problem import PROBLEMS as PROBLEMS


def write_workload(name, folder):
    """A workload file in which the wrong port is the implementation `wrong`."""
    path = folder / f"port_{name}.py"
    path.write_text(
        f"from benchmarks.ports import PROBLEMS\nSHAPES = [1]\n"
        f"inputs, FUNCTIONS = PROBLEMS[{name!r}].workload()\n"
    )
    return path
