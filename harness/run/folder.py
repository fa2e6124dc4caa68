"""The folder that a run writes to, held by one run at a time."""

import itertools
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from harness import storage
from harness.errors import InputError
from harness.results import Results

REPORT, BENCHMARK = "report.html", "benchmark.json"


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A second Ctrl-C must not cost the report that the first one asked for."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) is signal.default_int_handler:
                    stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield


@dataclass(frozen=True)
class Folder:
    path: Path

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

    @_uninterrupted()
    def publish(self, results: Results) -> None:
        """Write the results and their views."""
        from harness.views import benchmark_json, html

        storage.save(results, self.path)
        storage.write_atomically(self.path / REPORT, html.render([results]))
        if results.kind == "compare":
            storage.write_atomically(self.path / BENCHMARK, benchmark_json.render(results))


def _new_folder() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d_%H%M%S")
    Path("reports").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("reports", stamp if attempt == 1 else f"{stamp}_{attempt}")
        with suppress(FileExistsError):  # another run started in the same second
            path.mkdir()
            return path
    raise AssertionError


@contextmanager
def claim(out: Path | None, resume: bool = False) -> Iterator[Folder]:
    """Make the folder and prove it writable, before anything is measured."""
    try:
        made = out is None or not out.exists()
        folder = Folder(out or _new_folder())
        folder.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.path / ".harness-lock")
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
        if taken and not (resume and storage.RESULTS in taken):
            raise InputError(
                f"{out} already holds {taken[0]}: choose another --out, "
                "or --resume an unfinished run"
            )
        shutil.rmtree(folder.scratch, ignore_errors=True)  # what a killed run left
        folder.scratch.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder.scratch, ignore_errors=True)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        if made and not (folder.path / storage.RESULTS).exists():
            folder.log.unlink(missing_ok=True)
            with suppress(OSError):
                folder.path.rmdir()
