"""The folder that a run writes to, held by one run at a time."""

import itertools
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

REPORT, BENCHMARK = "report.html", "benchmark.json"
TEMPORARY, LOCK, IS_LOCKED = "harness-run-", ".harness-lock", ".harness-locked"


@dataclass(frozen=True)
class Folder:
    """A run's --out."""

    path: Path
    earlier: dict[Path, Results] = field(default_factory=dict)
    """The results being resumed, by their folders: this one, or one for each machine of a cluster.
    A run that was killed before its first save left none."""
    started: float = field(default_factory=time.monotonic)
    """When the run would have begun, had it never been interrupted."""

    @property
    def scratch(self) -> Path:
        """Beside the results rather than in /tmp, which is often memory, and --resume finds it."""
        return self.path / ".harness-scratch"

    @property
    def log(self) -> Path:
        return self.path / "workers.log"

    @property
    def outputs(self) -> Path:
        return self.path / "outputs"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Give a private folder, having removed any that a killed run has left."""
    path = Path(tempfile.mkdtemp(prefix=TEMPORARY))
    try:
        with FileLock(path / LOCK):
            for other in path.parent.glob(f"{TEMPORARY}*"):
                _remove_if_left(other, owner=path.stat().st_uid)
            (path / IS_LOCKED).touch()  # until now, another run would have found it unlocked
            yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _remove_if_left(folder: Path, owner: int) -> None:
    with suppress(OSError):  # which includes the lock's Timeout
        if os.lstat(folder).st_uid == owner and (folder / IS_LOCKED).exists():
            with FileLock(folder / LOCK, blocking=False):
                pass
            shutil.rmtree(folder)


def _new_folder() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d_%H%M%S")
    Path("reports").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("reports", stamp if attempt == 1 else f"{stamp}_{attempt}")
        with suppress(FileExistsError):  # another run started in the same second
            path.mkdir()
            return path
    raise AssertionError


def machine_parts(path: Path) -> dict[Path, Results]:
    """Return the results that a cluster's machines have in folders of their own under `path`."""
    runs = {inner: storage.load(inner) for inner in storage.runs_in(path) if inner != path}
    return {
        inner: results
        for inner, results in runs.items()
        if results.settings.cluster and not results.settings.spread
    }


def _earlier_results(path: Path) -> dict[Path, Results]:
    if (path / storage.RESULTS).exists():
        return {path: storage.load(path)}
    return machine_parts(path)


@contextmanager
def claim(out: Path | None, resume: bool = False) -> Iterator[Folder]:
    """Make the folder and prove it writable, before anything is measured."""
    if resume and not (out and out.is_dir()):
        raise InputError("--resume needs --out, with the folder of the run to finish")
    try:
        made = out is None or not out.exists()
        folder = Folder(out or _new_folder())
        folder.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.path / LOCK)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing to {out}: choose another --out") from None
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(
            f"cannot write to {out or 'reports'}: {cause}; choose another --out"
        ) from None
    try:
        written = (storage.RESULTS, REPORT, BENCHMARK)
        taken = [name for name in written if (folder.path / name).exists()]
        by_machine = storage.runs_in(folder.path) != [folder.path]
        if taken and not (resume and (storage.RESULTS in taken or by_machine)):
            raise InputError(
                f"{out} already holds {taken[0]}: choose another --out, "
                "or --resume an unfinished run"
            )
        shutil.rmtree(folder.scratch, ignore_errors=True)  # what a killed run left
        folder.scratch.mkdir()
        earlier = _earlier_results(folder.path) if resume else {}
        spent_s = max((results.wall_s for results in earlier.values()), default=0)
        yield Folder(folder.path, earlier, folder.started - spent_s)
    finally:
        shutil.rmtree(folder.scratch, ignore_errors=True)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        if made and not (folder.path / storage.RESULTS).exists():
            folder.log.unlink(missing_ok=True)
            with suppress(OSError):
                folder.path.rmdir()
