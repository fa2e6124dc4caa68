"""All that a machine needs of the client's: options, data and source files, sent as one."""

import ast
import importlib.util
import os
import pickletools
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.model.storage import shipped
from harness.planning.cases import split_case
from harness.planning.contenders import ALL, split_contender
from harness.planning.experiment import Experiment
from harness.wire.errors import InputError
from harness.workloads.sending import Outbox, own_path

ROOT = "<root>"
NEVER_SENT = sys.stdlib_module_names | {"harness", "frameworks"}


def _there(path: str | Path) -> str:
    """Files keep their places among each other, under a root that the machine chooses."""
    return "/".join([ROOT, *Path(os.path.abspath(path)).parts[1:]])


@dataclass
class Parcel:
    experiment: Experiment
    start: str
    """The folder that the command was given in."""
    search_path: list[str]
    files: dict[str, bytes] = field(default_factory=dict)
    typed: dict[str, str] = field(default_factory=dict)
    """How each file was named on the command line."""
    outbox: str = ""
    """The folder of the caller's pickles."""

    def unpack(self, root: Path) -> Experiment:
        """On the machine: write the files, go where the client was, and point the options there."""

        def here(text: str) -> str:
            return text.replace(ROOT, str(root), 1)

        for name, contents in self.files.items():
            Path(here(name)).parent.mkdir(parents=True, exist_ok=True)
            Path(here(name)).write_bytes(contents)
        settings, search_path = self.experiment.settings, list(map(here, self.search_path))
        frameworks = [_with_whole_python(here(text)) for text in settings.frameworks]
        Path(here(self.start)).mkdir(parents=True, exist_ok=True)
        os.chdir(here(self.start))
        own = [each for each in search_path if os.path.isdir(each) and each != here(self.start)]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*own, os.getenv("PYTHONPATH")]))
        if outbox := _outbox(self.experiment):
            outbox.folder = Path(here(self.outbox))
            outbox.search_path, outbox.prefix = search_path, sys.prefix
        located = {"cases": list(map(here, settings.cases)), "frameworks": frameworks}
        return replace(self.experiment, settings=settings.model_copy(update=located))

    def names(self, root: Path) -> list[tuple[str, str]]:
        """What to replace in all that goes home, so that it names the client's files."""
        typed = [(name.replace(ROOT, str(root), 1), text) for name, text in self.typed.items()]
        return [*typed, (str(root), "")]


def _with_whole_python(text: str) -> str:
    """A relative one is found from the Dask worker's folder, which we are about to leave."""
    python = None if text == ALL else split_contender(text).python
    if python and os.path.dirname(python) and os.path.exists(python):
        return text.removesuffix(python) + os.path.abspath(python)
    return text


def _outbox(experiment: Experiment) -> Outbox | None:
    """Return the caller's pickles, if the experiment has functions of the caller's."""
    sender = experiment.functions or experiment.accept_function
    return sender.outbox if sender else None


def pack(experiment: Experiment) -> Parcel:
    roots = [Path.cwd(), *map(Path, own_path())]
    parcel = Parcel(experiment, _there(Path.cwd()), list(map(_there, own_path())))

    def take(file: Path, roots: Sequence[Path]) -> None:
        if (name := _there(file)) not in parcel.files:
            parcel.files[name] = file.read_bytes()
            for helper in _modules(_imported(parcel.files[name]), roots):
                take(helper, roots)

    def sent(typed: str, file: Path) -> str:
        take(file, [file.parent, *roots])
        parcel.typed[_there(file)] = typed
        return _there(file)

    def case(text: str) -> str:
        if not (name := split_case(text)[0]).endswith(".py"):
            return text
        if not (file := shipped(Path(name))).is_file():
            raise InputError(f"there is no workload file {name}")
        return sent(name, file.resolve()) + text.removeprefix(name)

    def contender(text: str) -> str:
        if text == ALL or not (spec := split_contender(text)).is_file:
            return text
        label, python = f"{spec.label}=" * spec.labelled, f"@{spec.python}" * bool(spec.python)
        return label + sent(spec.adapter, Path(spec.location)) + python

    if outbox := _outbox(experiment):
        if outbox.problem:
            raise InputError(f"{outbox.problem}, so it cannot go to a cluster")
        parcel.outbox = _there(outbox.folder)
        files = {file: file.read_bytes() for file in outbox.files()}
        parcel.files |= {_there(file): contents for file, contents in files.items()}
        pickles = [contents for file, contents in files.items() if file.suffix == ".pickle"]
        for helper in _modules(_named_in(pickles), roots):
            take(helper, roots)
    located = {
        "cases": list(map(case, experiment.settings.cases)),
        "frameworks": list(map(contender, experiment.settings.frameworks)),
    }
    parcel.experiment = replace(experiment, settings=experiment.settings.model_copy(update=located))
    return parcel


def _imported(source: bytes) -> Iterator[str]:
    """Read and not run, since the client may have none of the frameworks."""
    with suppress(SyntaxError, ValueError):  # the machine will say what is wrong with it
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import(names=names):
                    yield from (each.name for each in names)
                case ast.ImportFrom(module=str(name), level=0):
                    yield name
                case ast.Call(func=called, args=[ast.Constant(value=str(name)), *_]):
                    if ast.unparse(called).endswith(("import_module", "__import__")):
                        yield name


def _named_in(pickles: Iterable[bytes]) -> Iterator[str]:
    """The modules among a pickle's strings: those that it loads, and that its code imports."""
    opcodes = (each for data in pickles for each in pickletools.genops(data))
    for text in {text for _, text, _ in opcodes if isinstance(text, str)}:
        name, dotted, _ = text.partition(".")
        if name in sys.modules:
            yield name
        # Any folder passes for a package, so one with no __init__.py counts only in a dotted name.
        elif name.isidentifier() and (spec := importlib.util.find_spec(name)):
            yield from [name] * bool(spec.origin or dotted)


def _modules(names: Iterable[str], roots: Sequence[Path]) -> Iterator[Path]:
    """The source of those that are the user's own. A package goes whole."""
    for name in {name.partition(".")[0] for name in names} - NEVER_SENT:
        for root in roots if name.isidentifier() else ():
            yield from filter(Path.is_file, [root / f"{name}.py", *(root / name).rglob("*.py")])
