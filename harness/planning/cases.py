"""The CASE argument: WORKLOAD[:SHAPE,...][:KEY=VALUE,...]."""

import re
from collections.abc import Mapping, Sequence

from harness.data.matrix import Matrix
from harness.model.results import Parameters, Settings
from harness.planning import presets
from harness.wire.errors import InputError
from harness.workloads.base import Case, Workload, built_in
from harness.workloads.from_file import FileWorkload
from harness.workloads.kinds import BuiltInWorkload, SearchWorkload


def split_case(text: str) -> tuple[str, str]:
    """The workload and the rest. A file's path may hold colons of its own."""
    match = re.fullmatch(r"(.+\.py|[^:]*)(?::(.*))?", text, re.S)
    assert match
    return match[1], match[2] or ""


def workload_files(settings: Settings) -> list[str]:
    return list(
        dict.fromkeys(name for name, _ in map(split_case, _texts(settings)) if name.endswith(".py"))
    )


def _shapes_and_params(workload: Workload, text: str) -> tuple[list[str], Parameters]:
    sections = text.split(":") if text else []
    shapes = sections.pop(0).split(",") if sections and "=" not in sections[0] else []
    params: Parameters = {}
    for pair in ",".join(sections).split(",") if sections else []:
        key, _, value = pair.partition("=")
        if key not in workload.parameters:
            known = ", ".join(workload.parameters) or "none"
            raise InputError(f"{workload.name} has no parameter {key!r}: it has {known}")
        try:
            params[key] = workload.parameters[key](value)
        except ValueError as error:
            raise InputError(f"{workload.name}: {pair}: {error}") from None
    return shapes, params


def _case(workload: Workload, shape: str, params: Parameters) -> Case:
    if not re.fullmatch(r"0*[1-9]\d{0,17}([x×X]0*[1-9]\d{0,17})*", shape, re.ASCII):
        raise InputError(
            f"{shape!r} is not a shape: give whole numbers from 1 up, as in 256 or 64x4096x1024"
        )
    numbers = tuple(map(int, re.split("[x×X]", shape)))
    if isinstance(workload, BuiltInWorkload):
        params = {k: value for k, value in params.items() if (k, value) != ("values", "normal")}
    return workload.complete(Case(workload, workload.shape_from(numbers), params))


def parse_case(
    text: str,
    data: Sequence[Matrix] = (),
    files: Mapping[str, Workload] | None = None,
    queries: Matrix | None = None,
) -> list[Case]:
    name, rest = split_case(text)
    if not (workload := (files or {}).get(name) or built_in().get(name)):
        raise InputError(
            f"no workload {name!r}: choose from {', '.join(built_in())}, or a .py file"
        )
    shapes, params = _shapes_and_params(workload, rest)
    if data:
        asked = queries if isinstance(workload, SearchWorkload) else None
        case = workload.complete(Case(workload, workload.shape_of(data), params, data, asked))
        # A parameter that follows from the data, such as density, may be repeated, not changed.
        generated = isinstance(workload, BuiltInWorkload) and params.keys() & {"values", "batch"}
        if shapes or generated or any(case.params.get(k, v) != v for k, v in params.items()):
            raise InputError(f"--data gives the shape and the values, so {text} cannot")
        return [case]
    if shapes:
        return [_case(workload, shape, params) for shape in shapes]
    if not workload.defaults:
        raise InputError(f"{name} has no SHAPES: give a shape, as in {name}:256")
    defaults = (_shapes_and_params(workload, default) for default in workload.defaults)
    return [_case(workload, shape, own | params) for (shape,), own in defaults]


def _texts(settings: Settings) -> list[str]:
    if settings.preset == "scale" and settings.cases:
        split = [split_case(text) for text in settings.cases]
        if any(rest and "=" not in rest.split(":")[0] for _, rest in split):
            raise InputError("--preset scale chooses the shapes: name workloads without one")
        return [f"{name}:{presets.SCALE_SIZES}:{rest}".rstrip(":") for name, rest in split]
    if settings.preset == "pitfalls":
        name = split_case(presets.PRESETS["pitfalls"][0])[0]
        if any(split_case(text)[0] != name for text in settings.cases):
            raise InputError(f"--preset pitfalls is about {name}, and takes no other workload")
        named = [text for text in settings.cases if text != name]
        return named or ([name] if settings.data else presets.PRESETS["pitfalls"])
    if settings.preset:
        return presets.PRESETS[settings.preset] + settings.cases
    return settings.cases


def named_cases(
    settings: Settings,
    data: Sequence[Matrix],
    files: Mapping[str, Workload],
    queries: Matrix | None = None,
) -> list[Case]:
    """Those of the arguments and the preset. `files` has this run's workloads, by what is typed."""
    texts = _texts(settings)
    if data and not texts:
        raise InputError("--data goes with one CASE or more, as in: compare cosine --data FILE")
    cases: dict[str, Case] = {}
    origins: dict[str, str | None] = {}
    for case in (case for text in texts for case in parse_case(text, data, files, queries)):
        workload = case.workload
        origin = workload.file if isinstance(workload, FileWorkload) and workload.path else None
        if origins.setdefault(workload.name, origin) != origin:
            raise InputError(f"two workloads are called {workload.name}: rename the file")
        cases.setdefault(case.text, case)
    return list(cases.values())


def require_search(settings: Settings, cases: Sequence[Case]) -> None:
    for option, value in (("--queries", settings.queries), ("--min-recall", settings.min_recall)):
        if value and not any(isinstance(case.workload, SearchWorkload) for case in cases):
            raise InputError(f"{option} is for cosine_topk: name that case")
