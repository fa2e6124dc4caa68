"""The variables of --env: reading them, and deciding how results show them.

A value may be a secret, so it has two forms. The *real* value goes only to the workers that it is
meant for. The *recorded* value is what results, commands and messages hold: the value itself for a
known performance setting, and otherwise a hash of it. `Settings` holds only recorded values.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from harness.wire.errors import InputError
from harness.wire.paths import without_home

Variables = dict[str, str]
"""Values by the names of their variables."""
VariablesByLabel = dict[str, Variables]

LIBRARY_PATHS = ("LD_PRELOAD", "LD_LIBRARY_PATH", "DYLD_INSERT_LIBRARIES", "DYLD_LIBRARY_PATH")
"""The variables that list paths, in which ~ stands for the home folder."""
PERFORMANCE_VARIABLES = (
    *LIBRARY_PATHS,
    # BLAS, OpenMP and oneDNN
    "MKL_*",
    "OPENBLAS_*",
    "BLIS_*",
    "OMP_*",
    "GOMP_*",
    "KMP_*",
    "ONEDNN_*",
    "DNNL_*",
    "*_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    # Allocators
    "MALLOC_*",
    "TCMALLOC_*",
    "MIMALLOC_*",
    "GLIBC_TUNABLES",
    # Python and CUDA
    "PYTHONMALLOC",
    "PYTHONHASHSEED",
    "PYTHONOPTIMIZE",
    "PYTHON_GIL",
    "PYTHON_JIT",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUBLAS_WORKSPACE_CONFIG",
)
"""Patterns for the settings that belong to no one framework. An adapter adds its framework's."""

# A name like these is hashed even if a pattern matches it, as one does MKL_LICENSE_KEY.
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|PWD|LICEN|SERIAL|AUTH|CRED|CERT|PRIVATE", re.I)
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_HASH = re.compile(r"<hash:[0-9a-f]+>")
_HASH_ITERATIONS = 600_000  # each guess at a value costs this many rounds of HMAC-SHA-256
_HASH_BYTES = 8


def parse_variables(option: Any) -> VariablesByLabel:
    """Parse a list of LABEL:NAME=VALUE, or from Python a dict of dicts, into real values.

    No error quotes what was given, since that may hold a secret.
    """
    if isinstance(option, (str, list, tuple)):
        option = _split_assignments([option] if isinstance(option, str) else option)
    is_table = isinstance(option, Mapping) and all(isinstance(v, Mapping) for v in option.values())
    if not is_table:
        raise InputError('takes variables by label, as in env={"new": {"NAME": "value"}}')
    parsed = {}
    for label, variables in option.items():
        if variables:
            parsed[str(label)] = {name: _parse_value(name, variables[name]) for name in variables}
    return parsed


def _split_assignments(texts: Iterable[Any]) -> VariablesByLabel:
    by_label: VariablesByLabel = {}
    for text in texts:
        match = re.fullmatch(rf"([^=]+):({_NAME})=(.*)", str(text), re.DOTALL)
        if not match:
            raise InputError("takes LABEL:NAME=VALUE, as in numpy:OPENBLAS_CORETYPE=Haswell")
        label, name, value = match.groups()
        if by_label.setdefault(label, {}).setdefault(name, value) != value:
            raise InputError(f"gives {label} two values of {name}")
    return by_label


def _parse_value(name: Any, value: Any) -> str:
    """Check one variable, and return its value as text."""
    if not (isinstance(name, str) and re.fullmatch(_NAME, name)):
        raise InputError("takes names of letters, digits and _ that do not start with a digit")
    if isinstance(value, bool) or not isinstance(value, (str, int, os.PathLike)):
        raise InputError(f"takes text as the value of {name}, not {type(value).__name__}")
    text = os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
    if "\0" in text:
        raise InputError(f"cannot put a null character in {name}")
    if is_hash(text):
        raise InputError(
            f"has a hash for {name}, which results hold in place of a value that may be a secret: "
            "give the value itself"
        )
    return without_home(text) if name in LIBRARY_PATHS else text


def with_home(variables: Variables) -> Variables:
    """Return the variables with the home folder in place of each ~ that starts a library path."""
    home = os.path.expanduser("~")
    expanded = dict(variables)
    for name in variables.keys() & LIBRARY_PATHS:
        expanded[name] = re.sub(r"(?<![^\s:])~(?![^/\s:])", lambda _: home, variables[name])
    return expanded


def is_hash(value: str) -> bool:
    """Return whether a recorded value is a hash, and not the value itself."""
    return _HASH.fullmatch(value) is not None


@cache
def hash_value(name: str, value: str) -> str:
    """Return a hash of a value that is the same in every run, and slow to test a guess against."""
    salt = f"harness --env {name}".encode()
    digest = hashlib.pbkdf2_hmac("sha256", value.encode(), salt, _HASH_ITERATIONS, _HASH_BYTES)
    return f"<hash:{digest.hex()}>"


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """Return whether a name matches one of the patterns, in which * stands for any text."""
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def recorded_value(name: str, value: str, adapter_patterns: Iterable[str]) -> str:
    """Return a value as results show it. `adapter_patterns` match further performance settings."""
    is_known = matches_any(name, [*PERFORMANCE_VARIABLES, *adapter_patterns])
    shows_home = without_home(value) != value
    if is_known and not shows_home and not _SECRET_NAME.search(name):
        return value
    return hash_value(name, value)


def variables_to_resume(recorded: VariablesByLabel, given: VariablesByLabel) -> VariablesByLabel:
    """Return the real values with which a run began, from those `recorded` and those `given` now.

    Raises InputError if a given value differs, or if a hashed one has not been given again.
    """
    real = {label: dict(variables) for label, variables in recorded.items()}
    for label, variables in given.items():
        for name, value in variables.items():
            earlier = recorded.get(label, {}).get(name)
            if earlier is None:
                raise InputError(f"cannot resume: the run began without --env {label}:{name}")
            if earlier != (hash_value(name, value) if is_hash(earlier) else value):
                raise InputError(
                    f"cannot resume: the run began with another value of --env {label}:{name}"
                )
            real[label][name] = value
    missing: list[str] = []
    for label, variables in real.items():
        missing += [f"--env {label}:{name}=..." for name in variables if is_hash(variables[name])]
    if missing:
        raise InputError(
            f"cannot resume: give {' '.join(missing)} again, since results hold only a hash of a "
            "value that may be a secret"
        )
    return real
