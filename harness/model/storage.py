"""Reading and writing results.json."""

import json
import os
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.model.results import FORMAT, Results
from harness.wire.errors import InputError, WriteFailed

RESULTS = "results.json"
DISTRIBUTION = "framework-harness"  # the name under which pip installs the harness


def find_example(path: Path) -> Path:
    """Return `path` or, if it does not exist, the example at that path that the wheel installed.

    This lets the documentation's commands, which name files in the repository, work after a
    `pip install`. If there is no such example either, the missing path is returned.
    """
    path = Path(os.path.expanduser(path))
    if path.exists():
        return path
    try:
        installed_files = metadata.files(DISTRIBUTION) or []
    except metadata.PackageNotFoundError:
        return path
    # The wheel installs its examples under share/framework-harness/.
    ending = ("share", DISTRIBUTION, *path.parts)
    for file in installed_files:
        location = Path(str(file.locate()))
        # Only files are listed, so a folder is recognised as the parent of one.
        for candidate in (location, location.parent):
            if candidate.parts[-len(ending) :] == ending:
                return candidate
    return path


def load(path: str | os.PathLike[str]) -> Results:
    """Read a results.json, or the one in a run's folder. Raise InputError if it is unusable."""
    file = Path(path, RESULTS) if Path(path).is_dir() else Path(path)
    document = _read_json(file)
    _check_format(document, file)
    try:
        results = Results.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, first["loc"]))
        raise InputError(f"{file} is broken at {location}: {first['msg']}") from error
    _check_samples(results, file)
    return results


def _read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON, or is cut off: {error}") from error


def _check_format(document: Any, file: Path) -> None:
    """Raise InputError unless the document has a format number that this release can read."""
    version = document.get("format") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{file} is not a results file: it has no format number")
    if version > FORMAT:
        raise InputError(
            f"{file} has format {version}, and this release reads up to {FORMAT}: "
            "upgrade the harness"
        )


def _check_samples(results: Results, file: Path) -> None:
    """Raise InputError if a cell (one measurement) lacks something that the statistics rely on."""
    for index, cell in enumerate(results.cells):
        samples = len(cell.samples_s)
        fully_timed = cell.median_s is not None and samples > 0 and len(cell.rounds) == samples
        if cell.status == "ok" and not fully_timed:
            raise InputError(
                f"{file} is broken at cells.{index}: "
                "an ok cell needs a median, samples, and a round for each sample"
            )
        if cell.processes and len(cell.processes) != samples:
            raise InputError(f"{file} is broken at cells.{index}: each sample needs a process")


def runs_in(path: Path) -> list[Path]:
    """Return the subfolders of `path` that hold a results.json, such as a cluster's machines'.

    If there are none, or `path` has a results.json itself, it is one run: `[path]` is returned.
    """
    if not path.is_dir():
        return [path]
    run_folders = sorted(file.parent for file in path.glob(f"*/{RESULTS}"))
    if not run_folders or (path / RESULTS).exists():
        return [path]
    return run_folders


def with_default_name(results: Results, path: Path) -> Results:
    """Return a copy of the results that has a name for reports to show.

    `path` is the file or folder from which they were loaded. A run without a --name takes the name
    of its folder, or of its file if that is not results.json.
    """
    path = Path(os.path.abspath(path))
    default = path.parent.name if path.name == RESULTS else path.name.removesuffix(".json")
    # A file's name may hold bytes that are not valid UTF-8, and a report must not.
    name = results.settings.name or default.encode(errors="replace").decode()
    settings = results.settings.model_copy(update={"name": name})
    return results.model_copy(update={"settings": settings})


def save(results: Results, folder: Path) -> None:
    """Write the results to the folder's results.json, replacing any that is there."""
    write_atomically(folder / RESULTS, results.model_dump_json(indent=1) + "\n")


def write_atomically(path: Path, text: str) -> None:
    """Replace `path` whole or not at all, even if the disk fills or the process is killed."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise WriteFailed(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
