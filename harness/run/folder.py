"""The folder that a run writes to, held by one run at a time."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from harness.model import storage
from harness.model.results import Results
from harness.wire.errors import InputError

REPORT = "report.html"
BENCHMARK = "benchmark.json"  # the run in pytest-benchmark's format
TEMPORARY_PREFIX = "harness-run-"
LOCK_FILE = ".harness-lock"
# A temporary folder gets this file once its lock is held. Without it, a folder whose lock is free
# may belong to a run that is only just starting.
WAS_LOCKED_FILE = ".harness-locked"


@dataclass(frozen=True)
class Folder:
    """A run's output folder, as given by --out."""

    path: Path
    earlier: dict[Path, Results] = field(default_factory=dict)
    """The results being resumed, by their folders: this one, or one for each machine of a cluster.

    This is empty for a new run, and for one that was killed before its first save.
    """
    started: float = field(default_factory=time.monotonic)
    """The `time.monotonic` at which the run would have begun, had it never been interrupted."""

    @property
    def scratch(self) -> Path:
        """The folder for the arrays that pass between processes.

        It is not in /tmp, which is often held in memory, and where --resume would not find it.
        """
        return self.path / ".harness-scratch"

    @property
    def log(self) -> Path:
        """The file that collects what the workers print."""
        return self.path / "workers.log"

    @property
    def outputs(self) -> Path:
        """The folder for --save-outputs."""
        return self.path / "outputs"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a private temporary folder, having removed any that killed runs have left."""
    path = Path(tempfile.mkdtemp(prefix=TEMPORARY_PREFIX))
    try:
        with FileLock(path / LOCK_FILE):
            for other in path.parent.glob(f"{TEMPORARY_PREFIX}*"):
                _remove_if_abandoned(other, owner=path.stat().st_uid)
            (path / WAS_LOCKED_FILE).touch()
            yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _remove_if_abandoned(folder: Path, owner: int) -> None:
    """Remove a temporary folder if its run once held the lock and has let go.

    `owner` is this process's user id. Other users' folders are left alone.
    """
    with suppress(OSError):  # which includes the Timeout of a lock that is still held
        if os.lstat(folder).st_uid == owner and (folder / WAS_LOCKED_FILE).exists():
            with FileLock(folder / LOCK_FILE, blocking=False):
                pass  # getting the lock proves that the run has ended
            shutil.rmtree(folder)


def _make_dated_folder() -> Path:
    """Make a new folder under reports/, named for the present time, and return it."""
    stamp = datetime.now().strftime("%Y-%m-%d_%H%M%S")
    Path("reports").mkdir(exist_ok=True)
    path = Path("reports", stamp)
    attempt = 1
    while True:
        try:
            path.mkdir()
            return path
        except FileExistsError:  # another run started in the same second
            attempt += 1
            path = Path("reports", f"{stamp}_{attempt}")


def machine_parts(path: Path) -> dict[Path, Results]:
    """Return the results that a cluster's machines have in folders of their own under `path`."""
    parts = {}
    for subfolder in storage.runs_in(path):
        if subfolder == path:
            continue
        results = storage.load(subfolder)
        # With --spread, the machines share one run, so those results are not one machine's.
        if results.settings.cluster and not results.settings.spread:
            parts[subfolder] = results
    return parts


def _load_earlier_results(path: Path) -> dict[Path, Results]:
    if (path / storage.RESULTS).exists():
        return {path: storage.load(path)}
    return machine_parts(path)


@contextmanager
def claim(out: Path | None, resume: bool = False) -> Iterator[Folder]:
    """Make and lock the output folder, which proves it writable before anything is measured.

    With no `out`, a dated folder is made under reports/. A new folder in which no results get saved
    is removed again at the end. Raises InputError if the folder cannot be used.
    """
    if resume and not (out and out.is_dir()):
        raise InputError("--resume needs --out, with the folder of the run to finish")
    try:
        is_new = out is None or not out.exists()
        folder = Folder(out or _make_dated_folder())
        folder.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.path / LOCK_FILE)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing to {out}: choose another --out") from None
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(
            f"cannot write to {out or 'reports'}: {cause}; choose another --out"
        ) from None
    try:
        _refuse_to_overwrite(folder.path, resume)
        shutil.rmtree(folder.scratch, ignore_errors=True)  # a killed run may have left one
        folder.scratch.mkdir()
        earlier = _load_earlier_results(folder.path) if resume else {}
        spent_s = max((results.wall_s for results in earlier.values()), default=0)
        # The start is put back by the time already spent, so that a resumed run counts that too.
        yield Folder(folder.path, earlier, folder.started - spent_s)
    finally:
        shutil.rmtree(folder.scratch, ignore_errors=True)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        if is_new and not (folder.path / storage.RESULTS).exists():
            folder.log.unlink(missing_ok=True)
            with suppress(OSError):  # it stays if anything else is in it
                folder.path.rmdir()


def _refuse_to_overwrite(path: Path, resume: bool) -> None:
    """Raise InputError if the folder holds a run's files, unless that run is being resumed."""
    existing = [name for name in (storage.RESULTS, REPORT, BENCHMARK) if (path / name).exists()]
    has_machine_folders = storage.runs_in(path) != [path]
    can_resume = storage.RESULTS in existing or has_machine_folders
    if existing and not (resume and can_resume):
        raise InputError(
            f"{path} already holds {existing[0]}: choose another --out, "
            "or --resume an unfinished run"
        )
