"""Every option, and turning those typed or passed from Python into checked Settings and back.

--help reads the table, so nothing slow is imported here.
"""

import json
import math
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any

from harness.data.options import ReadOptions
from harness.model.accept import FORMS, AcceptFunction, limits_of
from harness.planning.presets import PRESETS
from harness.wire.errors import InputError
from harness.wire.paths import without_home

if TYPE_CHECKING:
    from harness.model.results import Settings

MOST_THREADS = 4096
SECONDS = (1e-9, 1e9)
READING = [field.name for field in fields(ReadOptions)]
PATHS = {"cases", "frameworks", "data", "queries"}
_BYTE_UNITS = {"": 1e3, "i": 1024}


def _percentage(text: str | float) -> float:
    """`10%` as 0.1. A bare number could mean either, so it is refused."""
    match = re.fullmatch(r"\s*(-?\d{1,9}(?:\.\d*)?)\s*%\s*", str(text))
    if not match or float(match[1]) <= -100:
        raise InputError(f"takes a percentage such as 10%, or -20% for a speed-up, not {text!r}")
    return float(match[1]) / 100


def _bytes(text: str | int) -> int:
    if isinstance(text, int) and text > 0:
        return text
    match = re.fullmatch(r"(\d{1,15}(?:\.\d*)?) ?([kmgt])(i?)b?", str(text).lower())
    if not match or not float(match[1]):
        raise InputError(f"takes a size such as 2GB or 512MiB, not {text!r}")
    return math.ceil(float(match[1]) * _BYTE_UNITS[match[3]] ** ("kmgt".index(match[2]) + 1))


def _items(value: Any) -> list[str]:
    """A comma list, or from Python a sequence."""
    many = isinstance(value, Iterable) and not isinstance(value, str)
    items = [str(item).strip() for item in (value if many else str(value).split(","))]
    if not items or not all(items):
        raise InputError("has an empty entry")
    return items


def _matching(pattern: str, wanted: str, value: Any) -> str:
    if not re.fullmatch(pattern, str(value), re.ASCII):
        raise InputError(f"takes {wanted}, not {value!r}")
    return str(value)


def _choices(pattern: str, wanted: str, value: Any) -> list[str]:
    return list(dict.fromkeys(_matching(pattern, wanted, item) for item in _items(value)))


def _threads(value: Any) -> list[int]:
    counts = list(map(int, _choices(r"[1-9]\d{0,8}", "whole numbers from 1 up", value)))
    if max(counts) > MOST_THREADS:
        raise InputError(f"takes at most {MOST_THREADS}")
    return counts


def _seconds(value: Any) -> float:
    if not isinstance(value, (int, float)) or not 0 < value < math.inf:
        raise InputError(f"takes a number of seconds above 0, not {value!r}")
    if not SECONDS[0] <= value <= SECONDS[1]:
        raise InputError(f"takes from {SECONDS[0]:g} to {SECONDS[1]:g} seconds")
    return float(value)


def _seed(value: Any) -> int:
    return int(_matching(r"[0-9]{1,30}", "a whole number from 0 up", value))


def _recall(value: Any) -> float:
    if not isinstance(value, (int, float)) or not 0 < value <= 1:
        raise InputError(f"takes a share above 0 and up to 1, such as 0.98, not {value!r}")
    return float(value)


def _accept(value: Any) -> str:
    """A function stands here under its name."""
    if not isinstance(value, str):
        raise InputError(f"takes {FORMS}, or in Python a function, not {value!r}")
    if not isinstance(value, AcceptFunction):
        limits_of(value)
    return str(value).strip()


def _dtypes(value: Any) -> list[str]:
    from harness.model.dtypes import DTYPES

    return _choices("|".join(DTYPES), ", ".join(DTYPES), value)


@dataclass(frozen=True)
class Option:
    """How to read the field of Settings that has the same name."""

    parse: Callable[[Any], Any]
    """Its InputError ends a sentence that begins with the option."""
    metavar: str | None
    help: str
    kind: type = str
    """As typed. A list is an option that may be repeated."""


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
    "preset": Option(_PRESET, "NAME", "scale, layers, pitfalls or training."),
    "seed": Option(_seed, "N", "For the inputs. Default: 0.", int),
    "budget": Option(_seconds, "SECONDS", "Most time to sample a cell for.", float),
    "timeout": Option(_seconds, "SECONDS", "Most time for one call.", float),
    "fail_slower": Option(_percentage, "N%", "Exit 1 if a cell is surely this much slower."),
    "unsure": Option(
        _UNSURE, "pass|fail", "What the gate does where it cannot tell. Default: pass."
    ),
    "gpu_memory": Option(_bytes, "SIZE", "Hold each GPU worker to this, such as 2GB."),
    "save_outputs": Option(bool, None, "Keep each cell's output as .npy.", bool),
    "data": Option(list, "FILE", "Your matrix in place of random input. Twice for matmul.", list),
    "queries": Option(str, "FILE", "Held-out queries for cosine_topk, beside --data."),
    "min_recall": Option(
        _recall, "SHARE", "Let approximate search join, if it finds this share, as in 0.98.", float
    ),
    "accept": Option(
        _accept,
        "RULE",
        "What is close enough in your own workload: cosine=0.99, rtol=1e-3,atol=1e-5, top1=0.99 "
        "or any.",
    ),
    "name": Option(str, "TEXT", "The run's name in reports. Default: its folder's."),
    "cluster": Option(
        str, "ADDRESS", "Run on each machine of this Dask scheduler, or of its file."
    ),
    "spread": Option(bool, None, "With --cluster: share the cases out among like machines.", bool),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of Settings that `options` give. None, False and () mean not given."""
    given = {k: v for k, v in options.items() if v is not None and v is not False and v != ()}
    if unknown := given.keys() - {"cases", *OPTIONS, *READING}:
        raise InputError(f"there is no option {min(unknown)}")
    parsed = {}
    for name in filter(OPTIONS.__contains__, given):
        try:
            parsed[name] = OPTIONS[name].parse(given[name])
        except InputError as error:
            raise InputError(f"{flag(name)} {error}") from None
    if given.get("cases"):
        parsed["cases"] = [os.fspath(case) for case in given["cases"]]
    if reading := {name: given[name] for name in READING if name in given}:
        for name in ("columns", "ignore"):
            if isinstance(reading.get(name), (list, tuple)):
                reading[name] = ",".join(map(str, reading[name]))
        checked = asdict(ReadOptions(**reading))
        parsed["reading"] = {name: checked[name] for name in reading}
    for name in parsed.keys() & PATHS:  # results get forwarded
        value = parsed[name]
        parsed[name] = (
            without_home(value) if isinstance(value, str) else [*map(without_home, value)]
        )
    for name, value in parsed.items():
        try:
            json.dumps(value, ensure_ascii=False, default=str).encode()
        except UnicodeEncodeError:
            option = "CASE" if name == "cases" else f"--{name}"
            raise InputError(f"{option} is not UTF-8, so results.json could not hold it") from None
    return parsed


def require_gate(unsure: str | None, fail_slower: float | None) -> None:
    if unsure == "fail" and fail_slower is None:
        raise InputError("--unsure fail is for a gate: give --fail-slower too")


def quoted(word: str) -> str:
    """For this system's shell. cmd.exe takes single quotes for part of the word."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w./\\:=%-]+", word):
        return word
    return '"{}"'.format(re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", word))


def command_line(settings: "Settings", command: str = "compare") -> str:
    """The command that gives these settings."""
    words = ["python", "-m", "harness", command, *settings.cases]
    values = settings.model_dump(exclude_defaults=True, exclude={"cases", "data", "reading"})
    if settings.fail_slower is not None:
        values["fail_slower"] = f"{settings.fail_slower * 100:.10g}%"
    if settings.gpu_memory:
        values["gpu_memory"] = f"{settings.gpu_memory / 1e6:.12g}MB"
    pairs = [
        *values.items(),
        *(("data", path) for path in settings.data),
        *settings.reading.items(),
    ]
    for name, value in pairs:
        words.append(flag(name))
        if value is not True:
            words.append(",".join(map(str, value)) if isinstance(value, list) else str(value))
    return " ".join(map(quoted, words))
