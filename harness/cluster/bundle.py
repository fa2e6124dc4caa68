"""The bundle: the options, data and source files that a machine needs from the client.

A machine shares no file system with the client. So the bundle holds the workload and adapter files
that the command names, and the user's modules that those import. Each file has a *portable path*:
its absolute path on the client, under the placeholder "<root>". The agent puts a temporary folder
in the placeholder's stead, so the files keep their positions relative to one another.
"""

import ast
import importlib.util
import os
import pickletools
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.model.storage import find_example
from harness.planning.cases import names_model_files, split_case
from harness.planning.contenders import ALL, split_contender
from harness.planning.experiment import Experiment
from harness.wire.errors import InputError
from harness.workloads.models import ModelWorkload
from harness.workloads.sending import Outbox, callers_search_path

ROOT = "<root>"
NO_MODEL_FILES = "an .onnx file cannot be sent to a cluster: compare it on each machine"
NEVER_SENT = sys.stdlib_module_names | {"harness", "frameworks"}


def _portable(path: str | Path) -> str:
    """Return the portable path of a path on the client."""
    return "/".join([ROOT, *Path(os.path.abspath(path)).parts[1:]])


def _localize(text: str, root: Path) -> str:
    """Return `text` with the portable path in it, if any, pointed at `root` on this machine."""
    return text.replace(ROOT, str(root), 1)


@dataclass
class Bundle:
    """An experiment with the files that it needs. All of its paths are portable."""

    experiment: Experiment
    working_folder: str
    """The folder that the command was given in."""
    search_path: list[str]
    """The folders in which the client looks for the user's modules."""
    files: dict[str, bytes] = field(default_factory=dict)
    typed_names: dict[str, str] = field(default_factory=dict)
    """How each file was named on the command line."""
    outbox: str = ""
    """The folder of the caller's pickles, or "" if there are none."""

    def unpack(self, root: Path) -> Experiment:
        """Write the files under `root`, and return the experiment with its paths pointed there.

        This runs in the agent, and also sets its working folder and PYTHONPATH like the client's.
        """
        for name, contents in self.files.items():
            file = Path(_localize(name, root))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents)
        settings = self.experiment.settings
        cases = [_localize(text, root) for text in settings.cases]
        frameworks = [_with_absolute_python(_localize(text, root)) for text in settings.frameworks]
        search_path = [_localize(folder, root) for folder in self.search_path]
        _enter_folder(_localize(self.working_folder, root), search_path)
        if outbox := _outbox(self.experiment):
            outbox.folder = Path(_localize(self.outbox, root))
            outbox.search_path = search_path
            outbox.prefix = sys.prefix
        return _with_arguments(self.experiment, cases, frameworks)

    def path_replacements(self, root: Path) -> list[tuple[str, str]]:
        """Return the (old, new) substitutions that make a reply name the client's files."""
        replacements = [(_localize(name, root), typed) for name, typed in self.typed_names.items()]
        return [*replacements, (str(root), "")]

    def add_source(self, file: Path, import_roots: Sequence[Path]) -> None:
        """Add a source file and, recursively, the modules that it imports from `import_roots`."""
        name = _portable(file)
        if name in self.files:
            return
        self.files[name] = file.read_bytes()
        for module_file in _module_files(_imported_modules(self.files[name]), import_roots):
            self.add_source(module_file, import_roots)

    def add_case(self, text: str, import_roots: Sequence[Path]) -> str:
        """Add a CASE's workload file, if it has one, and return the CASE with a portable path."""
        name, _ = split_case(text)
        if names_model_files([text]):
            raise InputError(NO_MODEL_FILES)
        if not name.endswith(".py"):
            return text
        file = find_example(Path(name))
        if not file.is_file():
            raise InputError(f"there is no workload file {name}")
        return self._add_typed_file(name, file.resolve(), import_roots) + text.removeprefix(name)

    def add_contender(self, text: str, import_roots: Sequence[Path]) -> str:
        """Add a contender's adapter file, if it has one, and return it with a portable path."""
        if text == ALL:
            return text
        spec = split_contender(text)
        if not spec.is_file:
            return text
        label = f"{spec.label}=" if spec.labelled else ""
        python = f"@{spec.python}" if spec.python else ""
        adapter = self._add_typed_file(spec.adapter, Path(spec.location), import_roots)
        return label + adapter + python

    def _add_typed_file(self, typed_name: str, file: Path, import_roots: Sequence[Path]) -> str:
        """Add a file that the command line names, and return its portable path."""
        self.add_source(file, [file.parent, *import_roots])
        self.typed_names[_portable(file)] = typed_name
        return _portable(file)

    def add_outbox(self, outbox: Outbox, import_roots: Sequence[Path]) -> None:
        """Add the caller's pickles, and the user's modules that they refer to."""
        if outbox.problem:
            raise InputError(f"{outbox.problem}, so it cannot go to a cluster")
        self.outbox = _portable(outbox.folder)
        files = {file: file.read_bytes() for file in outbox.files()}
        self.files |= {_portable(file): contents for file, contents in files.items()}
        pickles = [contents for file, contents in files.items() if file.suffix == ".pickle"]
        for module_file in _module_files(_modules_in_pickles(pickles), import_roots):
            self.add_source(module_file, import_roots)


def pack(experiment: Experiment) -> Bundle:
    """Return a bundle of the experiment and of all the user's files that it needs."""
    import_roots = [Path.cwd(), *map(Path, callers_search_path())]
    bundle = Bundle(experiment, _portable(Path.cwd()), list(map(_portable, callers_search_path())))
    passed = experiment.functions
    if isinstance(passed, ModelWorkload) and any(model.path for model in passed.models):
        raise InputError(NO_MODEL_FILES)
    if outbox := _outbox(experiment):
        bundle.add_outbox(outbox, import_roots)
    settings = experiment.settings
    cases = [bundle.add_case(text, import_roots) for text in settings.cases]
    frameworks = [bundle.add_contender(text, import_roots) for text in settings.frameworks]
    bundle.experiment = _with_arguments(experiment, cases, frameworks)
    return bundle


def _with_arguments(experiment: Experiment, cases: list[str], frameworks: list[str]) -> Experiment:
    settings = experiment.settings.model_copy(update={"cases": cases, "frameworks": frameworks})
    return replace(experiment, settings=settings)


def _enter_folder(working_folder: str, search_path: Sequence[str]) -> None:
    """Change to `working_folder`, and put the other folders that exist at PYTHONPATH's front."""
    Path(working_folder).mkdir(parents=True, exist_ok=True)
    os.chdir(working_folder)
    entries = [path for path in search_path if os.path.isdir(path) and path != working_folder]
    if inherited := os.getenv("PYTHONPATH"):
        entries.append(inherited)
    os.environ["PYTHONPATH"] = os.pathsep.join(entries)


def _with_absolute_python(text: str) -> str:
    """Return a contender's text with its @PYTHON made absolute, if that is an existing path.

    A relative path starts from the Dask worker's folder, so call this before leaving that folder.
    """
    python = None if text == ALL else split_contender(text).python
    if python and os.path.dirname(python) and os.path.exists(python):
        return text.removesuffix(python) + os.path.abspath(python)
    return text


def _outbox(experiment: Experiment) -> Outbox | None:
    """Return the caller's pickles, if the experiment has functions of the caller's."""
    sender = experiment.functions or experiment.accept_function
    return sender.outbox if sender else None


def _imported_modules(source: bytes) -> Iterator[str]:
    """Yield the names of the modules that this source imports.

    The source is parsed and not run, since the client may have none of the frameworks.
    """
    with suppress(SyntaxError, ValueError):  # the machine will say what is wrong with it
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import(names=names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module=str(name), level=0):
                    yield name
                case ast.Call(func=called, args=[ast.Constant(value=str(name)), *_]):
                    if ast.unparse(called).endswith(("import_module", "__import__")):
                        yield name


def _modules_in_pickles(pickles: Iterable[bytes]) -> Iterator[str]:
    """Yield the top-level modules that the pickles' strings name.

    That covers both the modules that unpickling loads, and those that pickled code imports.
    """
    strings = set()
    for data in pickles:
        for _, argument, _ in pickletools.genops(data):
            if isinstance(argument, str):
                strings.add(argument)
    for text in strings:
        name, dot, _ = text.partition(".")
        if name in sys.modules:
            yield name
        elif name.isidentifier():
            spec = importlib.util.find_spec(name)
            # Any folder passes for a package, so one with no __init__.py (and so no origin)
            # counts only in a dotted name.
            if spec and (spec.origin or dot):
                yield name


def _module_files(names: Iterable[str], import_roots: Sequence[Path]) -> Iterator[Path]:
    """Yield the source files of the named modules under `import_roots`, with packages whole."""
    top_level = {name.partition(".")[0] for name in names}
    for name in top_level - NEVER_SENT:
        if not name.isidentifier():
            continue
        for root in import_roots:
            candidates = [root / f"{name}.py", *(root / name).rglob("*.py")]
            yield from filter(Path.is_file, candidates)
