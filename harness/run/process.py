"""One worker process: started, asked, paused between requests, and never left behind.

The parent writes requests to the process's stdin, and reads replies from its stdout. What the
process prints goes to its stderr, and from there to the run's log. Its first reply is a *greeting*,
sent unasked, which holds its process id.
"""

import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self, cast

from harness.run import groups
from harness.run.forks import ForkedChild
from harness.run.memory_watcher import MemoryWatcher
from harness.wire import pipe
from harness.wire.errors import Failure, WriteFailed
from harness.wire.messages import R, Reap, Reply, Request, WatchMemory
from harness.wire.paths import without_folders, without_home

WORKER_SCRIPT = Path(__file__).parent.parent / "worker" / "main.py"
GREETING_LIMIT_S = 60.0
HELPER_LIMIT_S = 600.0  # for a workload file's own NumPy code, which is not what --timeout is about
TICK_S = 0.25  # how often a wait for a reply looks whether the process has died
LOG_BYTES = 2**20  # for each worker: one that floods its output must not fill the disk
READ_BYTES = 2**16
TAIL_BYTES = 2000  # this much of what a process printed last is kept, to explain its death
QUOTED_CHARACTERS = 300  # of the last line of that
KILLED = -9  # the exit status after SIGKILL, a name that Windows lacks
END_OF_CRASH_DUMP = "Extension modules: "  # how the last line that faulthandler prints begins
# On Windows, a process that crashes has the code of its exception for an exit status.
WINDOWS_CRASHES = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC0000094: "an integer division by zero",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a missing DLL",
    0xC0000374: "a corrupt heap",
    0xC0000409: "an abort or a buffer overrun",
}


def unwrap_reply(reply: Reply) -> object:
    """Return a reply's value, or raise the WriteFailed or Failure that it reports.

    The user's home folder is taken out of a Failure's reason, since results get forwarded.
    """
    if reply.write_failed:
        raise WriteFailed(reply.reason)
    if reply.status != "ok":
        raise Failure(reply.status, without_home(reply.reason))
    return reply.value


def _read_oom_kills() -> str | None:
    """Return Linux's count of processes killed for lack of memory, as text, or None elsewhere."""
    try:
        return "".join(re.findall(r"oom_kill \d+", Path("/proc/vmstat").read_text()))
    except OSError:
        return None


def _spawn(python: str | None, environment: Mapping[str, str] | None) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            [python or sys.executable, "-u", str(WORKER_SCRIPT)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            process_group=groups.PROCESS_GROUP,
            creationflags=groups.CREATION_FLAGS,
        )
    except OSError as error:
        raise Failure("error", without_home(f"cannot start {python}: {error.strerror}")) from None


class Log:
    """A worker's part of the run's log, which its forks share. With no path, nothing is kept."""

    def __init__(
        self, path: Path | None = None, title: str = "", hidden: Mapping[str, str] | None = None
    ) -> None:
        self.path = path
        self.title = title
        self.hidden = hidden or {}
        """The secrets that the worker may repeat, each with the text to show in its place."""
        self.bytes_left = LOG_BYTES

    def without_secrets(self, printed: bytes) -> bytes:
        """Return what the worker printed or reported, with each of `hidden` replaced."""
        for secret in sorted(self.hidden, key=len, reverse=True):  # one may contain another
            printed = printed.replace(secret.encode(), self.hidden[secret].encode())
        return printed

    def write(self, chunk: bytes) -> None:
        """Append to the log, under a heading the first time, until LOG_BYTES are used up."""
        if not self.path or self.bytes_left <= 0:
            return
        is_first = self.bytes_left == LOG_BYTES
        heading = f"\n--- {self.title}\n".encode() if is_first else b""
        self.bytes_left -= len(chunk)
        ending = b"\n--- cut here\n" if self.bytes_left <= 0 else b""
        with suppress(OSError), self.path.open("ab") as file:
            file.write(heading + chunk + ending)


class Process:
    """The parent's end of a worker process. Making one does not wait for it to be ready."""

    def __init__(
        self,
        python: str | None = None,
        environment: Mapping[str, str] | None = None,
        log: Log | None = None,
        forked: ForkedChild | None = None,
    ) -> None:
        """Start a process, unless one has been `forked` already.

        With no `python` or `environment`, it gets the parent's.
        """
        self.popen = forked or _spawn(python, environment)
        try:
            self.group = groups.Group(self.popen.pid)
        except BaseException:
            if not forked:  # on Windows it would stay suspended for ever
                os.kill(self.popen.pid, signal.SIGTERM)
            raise
        self.alive = True
        """False once it has been closed, which also happens when a request finds it dead."""
        self.greeted = False
        self.pid = self.popen.pid
        """The id that it gave in its greeting. That differs from `popen.pid` behind a launcher."""
        self.log = log or Log()
        self.printed_tail = b""
        self.oom_kills_at_start = _read_oom_kills()
        self.has_forked = False
        self.cpu_s = 0.0
        """The CPU time that it had used by its latest reply, plus the time that ending it took."""
        self.replies: queue.SimpleQueue[Reply | None] = queue.SimpleQueue()
        """The replies that have been read from its pipe. None marks the end of the pipe."""
        self.log_reader = threading.Thread(target=self._read_log, daemon=True)
        self.log_reader.start()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, request: Request[R], limit_s: float) -> R:
        """Send a request, and return the reply's value. The process is paused again afterwards.

        Raises Failure if the request fails, the process dies, or `limit_s` seconds pass.
        """
        wait_for_reply = self.send(request)
        return wait_for_reply(limit_s)

    def send(self, request: Request[R]) -> Callable[[float], R]:
        """Wake the process and send a request. Return a function that waits as `ask` does."""
        assert self.popen.stdin
        self._set_paused(False)
        with suppress(OSError):  # it has died, which the wait for the reply will show
            pipe.send(self.popen.stdin, request)
        return lambda limit_s: cast(R, self._receive(limit_s))

    def fork(self) -> "Process | None":
        """Return a copy of this process as it is now, or None if it cannot safely be copied."""
        # Behind a launcher it may be in a container, where our pipes and its ids mean nothing.
        if sys.platform != "linux" or not self.alive or self.pid != self.popen.pid:
            return None
        child = ForkedChild()
        pid = None
        try:
            with suppress(Failure):
                pid = self.ask(child.request, GREETING_LIMIT_S)
        finally:
            child.attach(pid)
        if not pid:
            return None
        self.has_forked = True
        return Process(log=self.log, forked=child)

    def pause(self) -> None:
        """Wait until a new fork is ready, and leave it paused."""
        self.ask(Reap(), GREETING_LIMIT_S)  # any request will do

    def reap_forks(self) -> None:
        """Have it clear away its ended forks, which a container's first process may never do."""
        if self.alive and self.has_forked:
            with suppress(Failure):
                self.ask(Reap(), limit_s=1)

    def close(self) -> None:
        """Kill the process and its group, and wait until its memory is free."""
        if not self.alive:
            return
        self.alive = False
        start = time.perf_counter()
        self.group.kill()
        self.popen.wait()
        assert self.popen.stdin
        with suppress(OSError):
            self.popen.stdin.close()
        self.log_reader.join(timeout=1)  # its pipes close only once its memory has been freed
        self.cpu_s += time.perf_counter() - start

    def _read_replies(self) -> None:
        """Move replies from the pipe to the queue, until the pipe closes. A thread runs this.

        It also answers the process when that asks, during a request, to have its memory watched.
        """
        assert self.popen.stdin and self.popen.stdout
        watcher = MemoryWatcher()
        try:
            with self.popen.stdout as stream:
                while message := pipe.receive(stream):
                    if isinstance(message, WatchMemory):
                        with suppress(OSError, ValueError):  # it has died, or has been closed
                            pipe.send(self.popen.stdin, Reply(watcher.answer(message)))
                    else:
                        watcher.stop()
                        self.replies.put(message)
        finally:
            watcher.stop()
            self.replies.put(None)

    def _read_log(self) -> None:
        """Copy what the process prints to the log, until the pipe closes. A thread runs this."""
        assert self.popen.stderr
        with self.popen.stderr as stream:
            while chunk := os.read(stream.fileno(), READ_BYTES):
                chunk = self.log.without_secrets(chunk)
                self.printed_tail = (self.printed_tail + chunk)[-TAIL_BYTES:]
                self.log.write(chunk)

    def _set_paused(self, paused: bool) -> None:
        self.group.set_paused(paused, self.pid)

    def _receive(self, limit_s: float) -> object:
        """Wait for the reply to the latest request, pause the process, and return the value."""
        if not self.greeted:
            # It gives its own id, because a Windows environment's python.exe is only a launcher.
            self.pid = self._next_reply(GREETING_LIMIT_S).value
            self.greeted = True
        reply = self._next_reply(limit_s)
        self._set_paused(True)  # idle BLAS threads spin, and would slow whoever is timed next
        self.cpu_s = reply.cpu_s
        if reply.reason and self.log.hidden:
            reply.reason = self.log.without_secrets(reply.reason.encode()).decode()
        return unwrap_reply(reply)

    def _next_reply(self, limit_s: float) -> Reply:
        """Return the next reply. If the wait ends in any other way, the process is closed."""
        try:
            # Ticks are counted, not the clock, so that time spent under Ctrl-Z does not count.
            for _ in range(int(limit_s / TICK_S) + 2):
                try:
                    reply = self.replies.get(timeout=TICK_S)
                except queue.Empty:
                    if self.popen.poll() is None:
                        continue
                    reply = None  # it has died, but a child of its own holds the pipe open
                if reply is None:
                    raise self._explain_death()
                return reply
            raise Failure(
                "timeout", f"no answer in {limit_s:.3g} s: raise --timeout if it needs it"
            )
        except BaseException:
            self.close()
            raise

    def _explain_death(self) -> Failure:
        """Close a process that has stopped answering, and return a Failure that says why it did."""
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(2)  # let it end by itself, or the status would be that of our kill
        self.close()
        status = self.popen.wait()
        if status == KILLED and _read_oom_kills() != self.oom_kills_at_start:
            return Failure("out_of_memory", "the system ran out of memory and killed the worker")
        if status < 0:
            return Failure("error", f"the worker died of signal {_describe_signal(-status)}")
        if crash := WINDOWS_CRASHES.get(status):
            return Failure("error", f"the worker died of {crash} (0x{status:X})")
        reason = f"the worker exited with status {status}"
        if lines := self.printed_tail.decode(errors="replace").strip().splitlines():
            # Windows has no signals to die of, and gives abort() an ordinary status.
            if lines[-1].startswith(END_OF_CRASH_DUMP):
                return Failure("error", f"the worker aborted with status {status}")
            reason += f", after printing: {without_folders(lines[-1])[-QUOTED_CHARACTERS:]}"
        return Failure("error", reason)


def _describe_signal(number: int) -> str:
    """Return a signal's name and meaning, such as "SIGSEGV (Segmentation fault)"."""
    try:
        name = signal.Signals(number).name
    except ValueError:
        name = str(number)
    return f"{name} ({signal.strsignal(number)})"


def ask_once(request: Request[R], limit_s: float = HELPER_LIMIT_S, log: Path | None = None) -> R:
    """Answer one request in a new process, which has no framework in it and is then ended."""
    with Process(log=Log(log, type(request).__name__)) as process:
        return process.ask(request, limit_s)


class HelperProcess:
    """A process with no framework in it, started when it is first asked and again if it dies."""

    def __init__(self) -> None:
        self.process: Process | None = None
        self.lock = threading.Lock()  # several cells may be judged at once

    def __call__(self, request: Request[R]) -> R:
        """Send a request, and return the reply's value or raise Failure."""
        with self.lock:
            if not (self.process and self.process.alive):
                self.process = Process()
            return self.process.ask(request, HELPER_LIMIT_S)

    def close(self) -> None:
        if self.process:
            self.process.close()
