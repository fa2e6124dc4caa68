"""Turning options, as typed or as passed from Python, into checked Settings and back."""

import json
import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from typing import Any

from harness.data.options import ReadOptions
from harness.dtypes import DTYPES
from harness.errors import InputError
from harness.presets import PRESETS
from harness.results import Settings

MOST_THREADS = 4096
SECONDS = (1e-9, 1e9)
READING = [field.name for field in fields(ReadOptions)]
_BYTE_UNITS = {"": 1e3, "i": 1024}


def percentage(text: str | float) -> float:
    """`10%` as 0.1. A bare number could mean either, so it is refused."""
    if not (match := re.fullmatch(r"\s*(\d{1,9}(?:\.\d*)?)\s*%\s*", str(text))):
        raise InputError(f"--fail-slower takes a percentage such as 10%, not {text!r}")
    return float(match[1]) / 100


def _bytes(text: str | int) -> int:
    if isinstance(text, int) and text > 0:
        return text
    match = re.fullmatch(r"(\d{1,15}(?:\.\d*)?) ?([kmgt])(i?)b?", str(text).lower())
    if not match or not float(match[1]):
        raise InputError(f"--gpu-memory takes a size such as 2GB or 512MiB, not {text!r}")
    return math.ceil(float(match[1]) * _BYTE_UNITS[match[3]] ** ("kmgt".index(match[2]) + 1))


def _items(option: str, value: Any) -> list[str]:
    """A comma list, or from Python a sequence."""
    many = isinstance(value, Iterable) and not isinstance(value, str)
    items = [str(item).strip() for item in (value if many else str(value).split(","))]
    if not items or not all(items):
        raise InputError(f"--{option} has an empty entry")
    return items


def _choices(option: str, value: Any, pattern: str, wanted: str) -> list[str]:
    items = _items(option, value)
    for item in items:
        if not re.fullmatch(pattern, item, re.ASCII):
            raise InputError(f"--{option} takes {wanted}, not {item!r}")
    return list(dict.fromkeys(items))


def _threads(value: Any) -> list[int]:
    counts = list(map(int, _choices("threads", value, r"[1-9]\d{0,8}", "whole numbers from 1 up")))
    if max(counts) > MOST_THREADS:
        raise InputError(f"--threads takes at most {MOST_THREADS}")
    return counts


def _seconds(option: str, value: Any) -> float:
    if not isinstance(value, (int, float)) or not 0 < value < math.inf:
        raise InputError(f"--{option} takes a number of seconds above 0, not {value!r}")
    if not SECONDS[0] <= value <= SECONDS[1]:
        raise InputError(f"--{option} takes from {SECONDS[0]:g} to {SECONDS[1]:g} seconds")
    return float(value)


def _seed(value: Any) -> int:
    if not re.fullmatch(r"[0-9]{1,30}", str(value)):
        raise InputError(f"--seed takes a whole number from 0 up, not {value!r}")
    return int(value)


def _preset(value: Any) -> str:
    if value not in PRESETS:
        raise InputError(f"--preset takes one of {', '.join(PRESETS)}, not {value!r}")
    return str(value)


_PARSERS: dict[str, Any] = {
    "cases": lambda value: [os.fspath(case) for case in value],
    "frameworks": lambda value: _items("frameworks", value),
    "devices": lambda value: _choices(
        "devices", value, r"cpu|gpu(:(0|[1-9]\d{0,3}))?", "cpu, gpu or gpu:N"
    ),
    "dtypes": lambda value: _choices("dtypes", value, "|".join(DTYPES), ", ".join(DTYPES)),
    "modes": lambda value: _choices("modes", value, r"[\w-]+", "eager or compiled"),
    "threads": _threads,
    "seed": _seed,
    "preset": _preset,
    "budget": lambda value: _seconds("budget", value),
    "timeout": lambda value: _seconds("timeout", value),
    "fail_slower": percentage,
    "gpu_memory": _bytes,
    "save_outputs": bool,
    "data": list,
}


def parse_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of Settings that `options` give. None, False and () mean not given."""
    given = {k: v for k, v in options.items() if v is not None and v is not False and v != ()}
    if unknown := given.keys() - _PARSERS.keys() - set(READING):
        raise InputError(f"there is no option {min(unknown)}")
    parsed = {name: _PARSERS[name](value) for name, value in given.items() if name in _PARSERS}
    if reading := {name: given[name] for name in READING if name in given}:
        checked = asdict(ReadOptions(**reading))
        parsed["reading"] = {name: checked[name] for name in reading}
    for name, value in parsed.items():
        try:
            json.dumps(value, ensure_ascii=False, default=str).encode()
        except UnicodeEncodeError:
            option = "CASE" if name == "cases" else f"--{name}"
            raise InputError(f"{option} is not UTF-8, so results.json could not hold it") from None
    return parsed


def command_line(settings: Settings, command: str = "compare") -> str:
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
        words.append("--" + name.replace("_", "-"))
        if value is not True:
            words.append(",".join(map(str, value)) if isinstance(value, list) else str(value))
    return shlex.join(words)
