"""The table of options, their parsers, and the command line that reproduces some Settings.

Each parser takes a value as it was typed or passed from Python. --help reads the table, so nothing
slow is imported here.
"""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any

from harness.data.options import ReadOptions
from harness.model.accept import FORMS, parse_limits
from harness.model.shell import shell_word
from harness.planning.presets import PRESETS
from harness.planning.variables import parse_variables
from harness.wire.errors import InputError
from harness.wire.paths import without_home

if TYPE_CHECKING:
    from harness.model.results import Settings

MAX_THREADS = 4096
MIN_SECONDS, MAX_SECONDS = 1e-9, 1e9
READ_OPTION_NAMES = [field.name for field in fields(ReadOptions)]
"""The options that say how to read a --data file."""
_PATH_OPTIONS = {"cases", "frameworks", "data", "queries"}


def _percentage(text: str | float) -> float:
    """Parse "10%" as 0.1. A bare number could be a fraction or a percentage, so it is refused."""
    match = re.fullmatch(r"\s*(-?\d{1,9}(?:\.\d*)?)\s*%\s*", str(text))
    if not match or float(match[1]) <= -100:
        raise InputError(f"takes a percentage such as 10%, or -20% for a speed-up, not {text!r}")
    return float(match[1]) / 100


def _bytes(text: str | int) -> int:
    """Parse a size such as "2GB" or "512MiB", or from Python a number of bytes."""
    if isinstance(text, int) and text > 0:
        return text
    match = re.fullmatch(r"(\d{1,15}(?:\.\d*)?) ?([kmgt])(i?)b?", str(text).lower())
    if not match or not float(match[1]):
        raise InputError(f"takes a size such as 2GB or 512MiB, not {text!r}")
    number, prefix, binary = match.groups()
    base = 1024 if binary else 1e3
    power = "kmgt".index(prefix) + 1
    return math.ceil(float(number) * base**power)


def _items(value: Any) -> list[str]:
    """Parse a list with commas, or from Python a sequence."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        value = str(value).split(",")
    items = [str(item).strip() for item in value]
    if not items or not all(items):
        raise InputError("has an empty entry")
    return items


def _matching(pattern: str, wanted: str, value: Any) -> str:
    """Return the value as text if it matches `pattern`, which `wanted` describes for the error."""
    if not re.fullmatch(pattern, str(value), re.ASCII):
        raise InputError(f"takes {wanted}, not {value!r}")
    return str(value)


def _choices(pattern: str, wanted: str, value: Any) -> list[str]:
    """Parse a list whose items must each match `pattern`, and drop the repeats."""
    return list(dict.fromkeys(_matching(pattern, wanted, item) for item in _items(value)))


def _threads(value: Any) -> list[int]:
    counts = list(map(int, _choices(r"[1-9]\d{0,8}", "whole numbers from 1 up", value)))
    if max(counts) > MAX_THREADS:
        raise InputError(f"takes at most {MAX_THREADS}")
    return counts


def _seconds(value: Any) -> float:
    if not isinstance(value, (int, float)) or not 0 < value < math.inf:
        raise InputError(f"takes a number of seconds above 0, not {value!r}")
    if not MIN_SECONDS <= value <= MAX_SECONDS:
        raise InputError(f"takes from {MIN_SECONDS:g} to {MAX_SECONDS:g} seconds")
    return float(value)


def _seed(value: Any) -> int:
    return int(_matching(r"[0-9]{1,30}", "a whole number from 0 up", value))


def _recall(value: Any) -> float:
    if not isinstance(value, (int, float)) or not 0 < value <= 1:
        raise InputError(f"takes a share above 0 and up to 1, such as 0.98, not {value!r}")
    return float(value)


def _accept(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"takes {FORMS}, or in Python a function, not {value!r}")
    parse_limits(value)  # raises InputError for a bad rule
    return value.strip()


def _dtypes(value: Any) -> list[str]:
    from harness.model.dtypes import DTYPES

    return _choices("|".join(DTYPES), ", ".join(DTYPES), value)


@dataclass(frozen=True)
class Option:
    """How to read the field of Settings that has the same name."""

    parse: Callable[[Any], Any]
    """Checks and converts a value. The option's flag is put in front of its errors' messages."""
    metavar: str | None
    help: str
    kind: type = str
    """The type on the command line. `list` means that the option may be repeated."""


_DEVICES = partial(_choices, r"cpu|gpu(:(0|[1-9]\d{0,3}))?", "cpu, gpu or gpu:N")
_MODES = partial(_choices, r"[\w-]+", "eager or compiled")
_PRESET = partial(_matching, "|".join(PRESETS), f"one of {', '.join(PRESETS)}")
_UNSURE = partial(_matching, "pass|fail", "pass or fail")
OPTIONS = {
    "frameworks": Option(
        _items,
        "LIST",
        "[LABEL=]ADAPTER[@PYTHON],... where ADAPTER is a name, a .py file, or all. "
        "The first is the baseline.",
    ),
    "devices": Option(_DEVICES, "LIST", "cpu, gpu, gpu:N. Default: all that are there."),
    "dtypes": Option(_dtypes, "LIST", "float64, float32, tf32, float16, bfloat16."),
    "modes": Option(_MODES, "LIST", "eager (default), compiled."),
    "threads": Option(_threads, "LIST", "Threads for each contender. Default: the physical cores."),
    "env": Option(
        parse_variables, "LABEL:NAME=VALUE", "A variable for one contender. May be repeated.", list
    ),
    "preset": Option(_PRESET, "NAME", "scale, layers, pitfalls, training or inference."),
    "seed": Option(_seed, "N", "For the inputs. Default: 0.", int),
    "budget": Option(_seconds, "SECONDS", "Most time to sample a cell for.", float),
    "timeout": Option(_seconds, "SECONDS", "Most time for one call.", float),
    "fail_slower": Option(_percentage, "N%", "Exit 1 if a cell is surely this much slower."),
    "unsure": Option(
        _UNSURE, "pass|fail", "What the gate does where it cannot tell. Default: pass."
    ),
    "gpu_memory": Option(_bytes, "SIZE", "Hold each GPU worker to this, such as 2GB."),
    "explain": Option(bool, None, "Say why a cell is slow, and race what may help.", bool),
    "save_outputs": Option(
        bool, None, "Keep each cell's output as .npy, and exported models.", bool
    ),
    "data": Option(
        list, "FILE", "Your matrix in place of random input. Once for each input.", list
    ),
    "queries": Option(str, "FILE", "Held-out queries for cosine_topk, beside --data."),
    "min_recall": Option(
        _recall, "SHARE", "Let approximate search join, if it finds this share, as in 0.98.", float
    ),
    "accept": Option(
        _accept,
        "RULE",
        "What is close enough in your own workload or model: cosine=0.99, rtol=1e-3,atol=1e-5, "
        "top1=0.99 or any.",
    ),
    "name": Option(str, "TEXT", "The run's name in reports. Default: its folder's."),
    "cluster": Option(
        str, "ADDRESS", "Run on each machine of this Dask scheduler, or of its file."
    ),
    "spread": Option(bool, None, "With --cluster: share the cases out among like machines.", bool),
}


def flag(name: str) -> str:
    """Return an option as it is typed, such as "--fail-slower" for "fail_slower"."""
    return "--" + name.replace("_", "-")


def parse_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Check the options, and return them as fields of Settings. None, False and () mean unset."""
    supplied = {name: value for name, value in options.items() if _is_set(value)}
    if unknown := supplied.keys() - {"cases", *OPTIONS, *READ_OPTION_NAMES}:
        raise InputError(f"there is no option {min(unknown)}")
    parsed = {name: _parse(name, value) for name, value in supplied.items() if name in OPTIONS}
    if supplied.get("cases"):
        parsed["cases"] = [os.fspath(case) for case in supplied["cases"]]
    if reading := {name: supplied[name] for name in READ_OPTION_NAMES if name in supplied}:
        parsed["reading"] = _parse_reading(reading)
    # Results get passed on to other people, so they should not show the user's home folder.
    for name in parsed.keys() & _PATH_OPTIONS:
        if isinstance(parsed[name], str):
            parsed[name] = without_home(parsed[name])
        else:
            parsed[name] = [without_home(text) for text in parsed[name]]
    for name, value in parsed.items():
        _require_utf8(name, value)
    return parsed


def _is_set(value: Any) -> bool:
    return bool(value is not None and value is not False and value != ())


def _parse(name: str, value: Any) -> Any:
    try:
        return OPTIONS[name].parse(value)
    except InputError as error:
        raise InputError(f"{flag(name)} {error}") from None


def _parse_reading(reading: dict[str, Any]) -> dict[str, Any]:
    """Check the options for reading a file, and return just those, without the defaults."""
    for name in ("columns", "ignore"):  # from Python, these may be lists
        if isinstance(reading.get(name), (list, tuple)):
            reading = reading | {name: ",".join(map(str, reading[name]))}
    checked = asdict(ReadOptions(**reading))
    return {name: checked[name] for name in reading}


def _require_utf8(name: str, value: Any) -> None:
    try:
        json.dumps(value, ensure_ascii=False, default=str).encode()
    except UnicodeEncodeError:
        option = "CASE" if name == "cases" else f"--{name}"
        raise InputError(f"{option} is not UTF-8, so results.json could not hold it") from None


def require_gate(unsure: str | None, fail_slower: float | None) -> None:
    """Raise InputError if --unsure fail was given without --fail-slower."""
    if unsure == "fail" and fail_slower is None:
        raise InputError("--unsure fail is for a gate: give --fail-slower too")


def command_line(settings: "Settings", command: str = "compare") -> str:
    """Return the shell command that gives these settings."""
    words = ["python", "-m", "harness", command, *settings.cases]
    values = settings.model_dump(exclude_defaults=True, exclude={"cases", "data", "reading", "env"})
    if settings.fail_slower is not None:
        values["fail_slower"] = f"{settings.fail_slower * 100:.10g}%"
    if settings.gpu_memory:
        values["gpu_memory"] = f"{settings.gpu_memory / 1e6:.12g}MB"
    pairs = [
        *values.items(),
        *(("data", path) for path in settings.data),
        *settings.reading.items(),
    ]
    for label, variables in settings.env.items():
        pairs += [("env", f"{label}:{name}={value}") for name, value in variables.items()]
    for name, value in pairs:
        if value == []:  # the dtypes of a run of models, in which each has its own
            continue
        words.append(flag(name))
        if isinstance(value, list):
            words.append(",".join(map(str, value)))
        elif value is not True:  # a switch takes no value
            words.append(str(value))
    return " ".join(map(shell_word, words))
