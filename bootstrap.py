"""Set up .venv if it is not ready, then run the harness or its tests there.

python3 bootstrap.py compare [OPTIONS]    or any other command of the harness
python3 bootstrap.py test [OPTIONS]       pytest
python3 bootstrap.py evidence [OPTIONS]   the GPU tests and a crossover, in one archive
python3 bootstrap.py install [EXTRAS]     only install: extras from pyproject.toml, or `gpu`
python3 bootstrap.py resolve              check the pins for each Python and system, installing none
"""

# An old Python must be able to read this file, to say that it is too old. That is why annotations
# are quoted, and why `installer` is imported only after the version has been checked.

import os
import signal
import subprocess
import sys

# The pinned frameworks have wheels for these versions of Python.
OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
# The tests use these extras if they can be installed, and skip without them.
OPTIONAL_TEST_EXTRAS = ["jax", "faiss", "sklearn", "hdf5", "excel", "cluster", "onnxruntime"]
# The commands that run a module other than the harness, from the repository's root.
MODULE_OF_COMMAND = {"test": "pytest", "evidence": "benchmarks.gpu_evidence"}


def required_extras(command: str, options: "list[str]") -> "list[str]":
    """Return the extras of pyproject.toml without which the command cannot run."""
    if command == "install":
        return [extra for extra in options if extra != "gpu"]
    if command in ("test", "evidence"):
        return ["test"]
    return []


def run_on_windows(command_line: "list[str]") -> int:
    """Run a command as if it had taken this process's place, and return its exit status."""
    from harness.run.jobs import Job

    Job().add(os.getpid())  # killing this process then kills the command
    # Ctrl-C reaches the command too, which must be left to write its report.
    for name in ("SIGINT", "SIGBREAK"):
        signal.signal(getattr(signal, name), lambda *_: None)
    return subprocess.run(command_line).returncode


def main(arguments: "list[str]") -> int:
    """Install what the command needs, run it, and return its exit status."""
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        message = "The pinned frameworks need Python {}.{} to {}.{}."
        sys.exit(message.format(*OLDEST_PYTHON, *NEWEST_PYTHON))
    from installer import environment, gpu, resolving

    command = arguments[0] if arguments else ""
    options = arguments[1:]
    if command == "resolve":
        if options:
            sys.exit("resolve takes no options.")
        return resolving.check_all(OLDEST_PYTHON, NEWEST_PYTHON)
    optional_extras = OPTIONAL_TEST_EXTRAS if command == "test" else []
    environment.set_up(required_extras(command, options), optional_extras)
    if command == "install":
        gpu.set_up(gpu.wanted(command, options), retry=True)
        return 0

    if command in MODULE_OF_COMMAND:
        os.chdir(environment.ROOT)
        command_line = [environment.PYTHON, "-m", MODULE_OF_COMMAND[command], *options]
    else:
        # -P keeps a harness.py in the current folder from being taken for the package.
        command_line = [environment.PYTHON, "-P", "-m", "harness", *arguments]

    def options_are_valid() -> bool:
        return subprocess.run([*command_line, "--help"], capture_output=True).returncode == 0

    gpu.set_up(gpu.wanted(command, options), retry=False, options_are_valid=options_are_valid)
    if os.name == "posix":
        os.execv(command_line[0], command_line)  # so that signals reach the harness itself
    return run_on_windows(command_line)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
