"""Parsing the CASE argument: WORKLOAD[:SHAPE,...][:KEY=VALUE,...].

A *workload* is a computation, such as matmul, that is built in or defined in a .py file. A *case*
is a workload at one shape, with its parameters. A *preset* is a named list of CASE arguments.
"""

import re
from collections.abc import Mapping, Sequence

from harness.data.matrix import Matrix
from harness.model.results import Parameters, Settings
from harness.planning import presets
from harness.wire.errors import InputError
from harness.workloads.base import Case, Shape, Workload, built_in
from harness.workloads.from_file import FileWorkload
from harness.workloads.kinds import BuiltInWorkload, SearchWorkload
from harness.workloads.models import PRESET

MODEL_FILE = ".onnx"


def split_case(text: str) -> tuple[str, str]:
    """Split a CASE into its workload and the text after the colon. A path may hold colons."""
    match = re.fullmatch(r"(.+\.(?:py|(?i:onnx))|[^:]*)(?::(.*))?", text, re.S)
    assert match
    return match[1], match[2] or ""


def workload_files(settings: Settings) -> list[str]:
    """Return the .py files that the cases name, in order and without repeats."""
    names = [split_case(text)[0] for text in settings.cases]
    return list(dict.fromkeys(name for name in names if name.endswith(".py")))


def names_model_files(cases: Sequence[str]) -> bool:
    """Return whether any of the CASE arguments is an .onnx file."""
    return any(split_case(text)[0].lower().endswith(MODEL_FILE) for text in cases)


def _shapes_and_params(workload: Workload, text: str) -> tuple[list[str], Parameters]:
    """Parse what follows the workload in a CASE: [SHAPE,...][:KEY=VALUE,...]."""
    sections = text.split(":") if text else []
    shapes = []
    if sections and "=" not in sections[0]:
        shapes = sections.pop(0).split(",")
    pairs = []
    for section in sections:
        pairs += section.split(",")
    params: Parameters = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        if key not in workload.parameters:
            known = ", ".join(workload.parameters) or "none"
            raise InputError(f"{workload.name} has no parameter {key!r}: it has {known}")
        try:
            params[key] = workload.parameters[key](value)
        except ValueError as error:
            raise InputError(f"{workload.name}: {pair}: {error}") from None
    return shapes, params


def parse_shape(shape: str) -> Shape:
    """Return the numbers of a SHAPE such as "256" or "64x4096x1024"."""
    # Positive whole numbers of up to 18 digits, joined by x, X or ×.
    if not re.fullmatch(r"0*[1-9]\d{0,17}([x×X]0*[1-9]\d{0,17})*", shape, re.ASCII):
        raise InputError(
            f"{shape!r} is not a shape: give whole numbers from 1 up, as in 256 or 64x4096x1024"
        )
    return tuple(map(int, re.split("[x×X]", shape)))


def _generated_case(workload: Workload, shape: str, params: Parameters) -> Case:
    """Return the case with generated inputs of a shape."""
    numbers = parse_shape(shape)
    if isinstance(workload, BuiltInWorkload):
        # values=normal is the default, and is dropped so that both spellings are one case.
        params = dict(pair for pair in params.items() if pair != ("values", "normal"))
    # `complete` fills in the default parameters, and raises InputError if they do not fit.
    return workload.complete(Case(workload, workload.shape_from(numbers), params))


def parse_case(
    text: str,
    data: Sequence[Matrix] = (),
    files: Mapping[str, Workload] | None = None,
    queries: Matrix | None = None,
) -> list[Case]:
    """Return the cases that one CASE stands for: one for each shape, or one on the user's data.

    `data` and `queries` are the matrices of --data and --queries. `files` holds the workloads that
    are not built in, by the name that was typed.
    """
    name, rest = split_case(text)
    workload = (files or {}).get(name) or built_in().get(name)
    if not workload:
        raise InputError(
            f"no workload {name!r}: choose from {', '.join(built_in())}, or a .py or .onnx file"
        )
    shapes, params = _shapes_and_params(workload, rest)
    if data:
        case_queries = queries if isinstance(workload, SearchWorkload) else None
        case = workload.complete(
            Case(workload, workload.shape_of(data), params, data, case_queries)
        )
        if shapes or _conflicts_with_data(params, case):
            raise InputError(f"--data gives the shape and the values, so {text} cannot")
        return [case]
    if shapes:
        return [_generated_case(workload, shape, params) for shape in shapes]
    if not workload.defaults:
        raise InputError(f"{name} has no SHAPES: give a shape, as in {name}:256")
    cases = []
    # Each default is a SHAPE[:KEY=VALUE,...]. Typed parameters override its own.
    for default in workload.defaults:
        (shape,), default_params = _shapes_and_params(workload, default)
        cases.append(_generated_case(workload, shape, default_params | params))
    return cases


def _conflicts_with_data(typed_params: Parameters, case: Case) -> bool:
    """Return whether the typed parameters set something that the case's --data decides."""
    if isinstance(case.workload, BuiltInWorkload) and typed_params.keys() & {"values", "batch"}:
        return True
    # A parameter that follows from the data, such as density, may be repeated, but not changed.
    return any(case.params.get(key, value) != value for key, value in typed_params.items())


def _case_texts(settings: Settings) -> list[str]:
    """Return the CASE arguments, with the preset applied."""
    if settings.preset == "scale" and settings.cases:
        return [_at_scale_sizes(text) for text in settings.cases]
    if settings.preset == "pitfalls":
        return _pitfalls_texts(settings)
    if settings.preset == PRESET:  # a run of models does not come here
        raise InputError(
            f"--preset {PRESET} needs a model: name an .onnx file, or pass one to harness.compare"
        )
    if settings.preset:
        return presets.PRESETS[settings.preset] + settings.cases
    return settings.cases


def _at_scale_sizes(text: str) -> str:
    """Return a CASE with the sizes of --preset scale put in as its shapes."""
    name, rest = split_case(text)
    has_shapes = rest and "=" not in rest.split(":")[0]
    if has_shapes:
        raise InputError("--preset scale chooses the shapes: name workloads without one")
    return f"{name}:{presets.SCALE_SIZES}:{rest}".rstrip(":")


def _pitfalls_texts(settings: Settings) -> list[str]:
    """Return the cases of --preset pitfalls, which times slow ways to write one workload.

    They are the user's shapes or data, or else the preset's.
    """
    preset_cases = presets.PRESETS["pitfalls"]
    name, _ = split_case(preset_cases[0])
    if any(split_case(text)[0] != name for text in settings.cases):
        raise InputError(f"--preset pitfalls is about {name}, and takes no other workload")
    # A CASE that is more than the bare name gives a shape or a parameter.
    specific_cases = [text for text in settings.cases if text != name]
    if specific_cases:
        return specific_cases
    return [name] if settings.data else preset_cases


def named_cases(
    settings: Settings,
    data: Sequence[Matrix],
    files: Mapping[str, Workload],
    queries: Matrix | None = None,
) -> list[Case]:
    """Return the cases that the arguments and the preset name, without repeats.

    `files` holds the workloads that are not built in, by the name that was typed.
    """
    texts = _case_texts(settings)
    if data and not texts:
        raise InputError("--data goes with one CASE or more, as in: compare cosine --data FILE")
    cases: dict[str, Case] = {}
    file_by_workload: dict[str, str | None] = {}
    for text in texts:
        for case in parse_case(text, data, files, queries):
            workload = case.workload
            # `file` is the resolved path, and `path` is what the user typed. A file that is part
            # of a built-in workload has no `path`, and does not count.
            file = workload.file if isinstance(workload, FileWorkload) and workload.path else None
            if file_by_workload.setdefault(workload.name, file) != file:
                raise InputError(f"two workloads are called {workload.name}: rename the file")
            cases.setdefault(case.text, case)
    return list(cases.values())


def require_search(settings: Settings, cases: Sequence[Case]) -> None:
    """Raise InputError if an option of nearest-neighbour search is given, and no case is one."""
    for option, value in (("--queries", settings.queries), ("--min-recall", settings.min_recall)):
        if value and not any(isinstance(case.workload, SearchWorkload) for case in cases):
            raise InputError(f"{option} is for cosine_topk: name that case")
