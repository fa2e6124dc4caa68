"""Windows' job objects, which do there what process groups and a watchdog do on other systems.

A *job* holds the processes that are added to it, and every process that they start afterwards. The
system kills them all when the job's handle is closed, and it closes that handle itself when the
process that made the job ends, however it ends.

bootstrap.py uses this module before anything is installed, so it needs only the standard library.
"""

import ctypes
import sys
from ctypes import c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

# From <winnt.h>.
EXTENDED_LIMIT_INFORMATION = 9
DIE_ON_UNHANDLED_EXCEPTION = 0x400  # a crash ends the process, and shows no dialog that waits
KILL_ON_JOB_CLOSE = 0x2000
PROCESS_TERMINATE = 0x1
PROCESS_SET_QUOTA = 0x100


class _BasicLimits(ctypes.Structure):
    """The structure JOBOBJECT_BASIC_LIMIT_INFORMATION."""

    _fields_ = (
        ("user_time_limits", c_int64 * 2),
        ("flags", c_uint32),
        ("working_set_limits", c_size_t * 2),
        ("active_process_limit", c_uint32),
        ("affinity", c_size_t),
        ("priority_class", c_uint32),
        ("scheduling_class", c_uint32),
    )


class _Limits(ctypes.Structure):
    """The structure JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("basic", _BasicLimits),
        ("io_counters", c_uint64 * 6),
        ("memory_limits_and_peaks", c_size_t * 4),
    )


def _call(name: str, *arguments: Any) -> c_void_p:
    """Call a function of kernel32.dll, and return the handle that it gives, if it gives one.

    Raises OSError if the call fails.
    """
    if sys.platform != "win32":
        raise OSError("only Windows has job objects")
    function = getattr(ctypes.WinDLL("kernel32", use_last_error=True), name)
    function.restype = c_void_p if name.startswith(("Create", "Open")) else ctypes.c_int
    result = function(*arguments)
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return c_void_p(result)


class Job:
    """A set of processes that do not outlive this one."""

    def __init__(self) -> None:
        self.handle = _call("CreateJobObjectW", None, None)  # no child inherits it
        limits = _Limits(_BasicLimits(flags=KILL_ON_JOB_CLOSE | DIE_ON_UNHANDLED_EXCEPTION))
        address, size = ctypes.byref(limits), ctypes.sizeof(limits)
        _call("SetInformationJobObject", self.handle, EXTENDED_LIMIT_INFORMATION, address, size)

    def add(self, pid: int) -> None:
        """Add a process. Children that it has started already are not added."""
        process = _call("OpenProcess", PROCESS_SET_QUOTA | PROCESS_TERMINATE, False, pid)
        try:
            _call("AssignProcessToJobObject", self.handle, process)
        finally:
            _call("CloseHandle", process)

    def close(self) -> None:
        """Kill its processes."""
        _call("CloseHandle", self.handle)
