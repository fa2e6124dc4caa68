"""Set up .venv if it is not ready, then run the harness or its tests there.

python3 bootstrap.py compare [OPTIONS]    or any other command of the harness
python3 bootstrap.py test [OPTIONS]       pytest
python3 bootstrap.py evidence [OPTIONS]   the GPU tests and a crossover, in one archive
python3 bootstrap.py install [EXTRAS]     only install: extras from pyproject.toml, or `gpu`
"""

import os
import subprocess
import sys

PYTHONS = (3, 11), (3, 14)  # those for which the pinned versions have wheels
TESTED_TOO = ["jax", "faiss", "sklearn", "hdf5", "excel", "cluster"]
MODULES = {"test": "pytest", "evidence": "benchmarks.gpu_evidence"}


def main(arguments: "list[str]") -> int:
    if not PYTHONS[0] <= sys.version_info[:2] <= PYTHONS[1]:
        sys.exit("The pinned frameworks need Python {}.{} to {}.{}.".format(*sum(PYTHONS, ())))
    from installer import environment, gpu  # only now, since an old Python cannot read them

    command, rest = "".join(arguments[:1]), arguments[1:]
    extras = [each for each in rest if each != "gpu"]
    needed = {"test": ["test"], "evidence": ["test"], "install": extras}.get(command, [])
    environment.set_up(needed, optional=TESTED_TOO if command == "test" else [])
    if command == "install":
        gpu.set_up(gpu.wanted(command, rest), retry=True)
        return 0

    if command in MODULES:
        os.chdir(environment.ROOT)
        line = [environment.PYTHON, "-m", MODULES[command], *rest]
    else:
        line = [environment.PYTHON, "-P", "-m", "harness", *arguments]  # -P: not a harness.py here

    def parses() -> bool:
        return not subprocess.run([*line, "--help"], capture_output=True).returncode

    gpu.set_up(gpu.wanted(command, rest), retry=False, parses=parses)
    if os.name == "posix":
        os.execv(line[0], line)  # so that signals reach the harness itself
    return subprocess.run(line).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
