"""From harness.compare's functions and arguments to cases, and the options that they imply."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from harness.planning.contenders import ALL, split_contender
from harness.planning.options import parse_options
from harness.run.process import ask_once
from harness.wire.errors import InputError
from harness.wire.messages import ListAdapters
from harness.workloads.base import Case
from harness.workloads.plain import EVERY_CONTENDER, Functions, PlainWorkload, by_name


def _is_named(functions: Any) -> bool:
    pairs = functions.items() if isinstance(functions, Mapping) else ()
    return bool(pairs) and all(name and isinstance(name, str) and callable(f) for name, f in pairs)


def _entries(functions: Sequence[Any], frameworks: Sequence[str]) -> Mapping[str, Functions]:
    """A dict whose keys are the contenders named gives each its own, as FUNCTIONS does."""
    if functions and all(map(callable, functions)):
        return {EVERY_CONTENDER: by_name(functions)}
    labels = {split_contender(text).label for text in frameworks if text != ALL}
    if len(functions) == 1 and isinstance(named := functions[0], Mapping):
        if labels and named.keys() == labels:
            own = {key: by_name([each]) if callable(each) else each for key, each in named.items()}
            if all(map(_is_named, own.values())):
                return own
        elif labels & named.keys():
            raise InputError(
                f"the keys {list(named)} name some of the frameworks {sorted(labels)}: give each "
                "framework a function, or name the functions otherwise"
            )
        elif _is_named(named):
            return {EVERY_CONTENDER: named}
    raise InputError("give functions, or one dict of them by name, as in compare(f, g, args=(x,))")


def plain_cases(
    functions: Sequence[Any],
    args: Any,
    inputs: Callable[..., Any] | None,
    shapes: Any,
    options: Mapping[str, Any],
) -> tuple[list[Case], dict[str, Any]]:
    given = parse_options(options)
    if (
        "preset" in given
        or (args is None) == (inputs is None)
        or (inputs is None) != (shapes is None)
    ):
        raise InputError("functions take args=(...), or else inputs= with shapes=, and no preset")
    if inputs is not None and not callable(inputs):
        raise InputError("inputs takes a function of (shape, rng): give arrays as args=")
    workload = PlainWorkload(
        _entries(functions, given.get("frameworks", [])), "dtypes" not in given
    )
    adapters = {module: a.name for a in ask_once(ListAdapters()) for module in a.requires}
    if inputs:
        sizes = shapes if isinstance(shapes, Iterable) else [shapes]
        made = [workload.made(inputs, shape, given.get("seed", 0), adapters) for shape in sizes]
        cases = list({case.text: case for case in made}.values())
    else:
        cases = [workload.given(args, adapters)]
    if not cases:
        raise InputError("shapes is empty")
    implied = {
        "frameworks": adapters[workload.first.library],
        "devices": "gpu:0" if workload.first.on_gpu else "cpu",
        "dtypes": workload.dtype,
    }
    return cases, {**options, **{k: value for k, value in implied.items() if k not in given}}
