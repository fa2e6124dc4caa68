"""The command in a fork of a process that has imported it, which spares each run a second."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_READ_AFTER_IMPORTS = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}
_IMPORTED = [
    __name__,
    "harness.cli.app",
    "harness.cli.progress",
    "harness.comparison",
    "harness.views.html",
]


def _command(arguments, cwd, env, streams):
    import psutil

    from harness.cli.app import main
    from tests.calm.sitecustomize import idle_cores

    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    psutil.cpu_times, sys.argv[1:] = idle_cores, arguments
    main()


def can_run(cwd, env):
    """Return whether a test's own folder and variables, if any, leave the imports as they are."""
    may_hide_modules = cwd and os.listdir(cwd)
    is_env_safe = set(env or ()) <= _READ_AFTER_IMPORTS
    return sys.platform == "linux" and is_env_safe and not may_hide_modules


def run(arguments, cwd, env, timeout):
    """Run the command in a fork, where `can_run` allows that."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_IMPORTED)
    with tempfile.TemporaryDirectory() as folder:
        streams = Path(folder, "out"), Path(folder, "errors")
        process = context.Process(target=_command, args=(arguments, cwd, env, streams))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        printed = (each.read_text("utf-8") for each in streams)
        return subprocess.CompletedProcess(arguments, process.exitcode, *printed)
