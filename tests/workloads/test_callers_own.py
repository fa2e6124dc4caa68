"""The function that is checked and timed is the one that the caller has, and stays private."""

import importlib
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest

import harness
from harness.views import markdown
from harness.wire.paths import without_folders
from tests.workloads.test_plain import python

compare = partial(harness.compare, budget=0.01)
X = np.random.default_rng(0).standard_normal((8, 8))
LIBRARY = """
import functools
PASSWORD, BROKEN, MISSING = "hunter2", False, object()
class Options:
    scale = 2
def helper(x): return x
@functools.singledispatch
def factor(x): raise TypeError
@factor.register
def _(x: int): return 3 if BROKEN else Options.scale
def twice(x, extra=MISSING):
    assert extra is MISSING
    return helper(x) * factor(0)
@functools.cache
def settings(): return {"scale": 2}
def scaled(x): return x * settings()["scale"]
"""


def statuses(results):
    return [cell.status for cell in results.cells]


@pytest.fixture
def library(tmp_path, monkeypatch, request):
    (folder := tmp_path / getattr(request, "param", "project")).mkdir()
    (folder / "own_library.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    yield importlib.import_module("own_library")
    del sys.modules["own_library"]


def imports_it(x):
    import own_library

    return own_library.twice(x)


CHANGES = {
    "a flag": lambda library: (library, "BROKEN", True),
    "a class's attribute": lambda library: (library.Options, "scale", 3),
    "a helper": lambda library: (library, "helper", lambda x: -x),
}


@pytest.mark.parametrize("library", ["project", "site-packages"], indirect=True)
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.thorough_variants("a flag-site*", "a class*-project", "a helper-site*")
def test_what_was_set_at_run_time_is_what_is_checked(library, monkeypatch, change):
    monkeypatch.setattr(*CHANGES[change](library))
    assert not np.allclose(library.twice(X), X + X)
    ways = {"a": lambda x: x + x, "b": lambda x: 2 * x, "c": library.twice, "d": imports_it}
    ways["e"] = lambda x: x * 2
    assert statuses(compare(ways, args=(X,))) == ["ok", "ok", "mismatch", "mismatch", "ok"]


def test_a_module_that_is_as_it_was_imported_keeps_its_isolation(library):
    cells = compare(library.twice, imports_it, args=(X,)).cells
    assert [(cell.status, cell.in_caller) for cell in cells] == [("ok", False)] * 2


def test_a_sentinel_stays_itself_and_a_warm_cache_is_the_callers(library):
    assert statuses(compare(library.twice, args=(X, library.MISSING))) == ["ok"]
    library.settings()["scale"] = 3
    assert statuses(compare(library.scaled, lambda x: x * 3, args=(X,))) == ["ok", "ok"]


def test_a_file_that_was_edited_since_its_import_is_not_what_runs(library):
    with open(library.__file__, "w") as file:
        file.write(LIBRARY.replace("(x): return x\n", "(x): return x + 100\n"))
    assert statuses(compare(library.twice, lambda x: x + x, args=(X,))) == ["ok", "ok"]


def test_a_librarys_own_switch_is_carried_over():
    with np.errstate(divide="raise"):
        assert "FloatingPointError" in compare(lambda x: 1 / x, args=(np.zeros(3),)).cells[0].reason


def test_a_report_quotes_the_compared_functions_and_nothing_else(library, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    def helper(x):
        return x if len("helper-secret") else None

    def compared(x, token):
        return helper(library.twice(x))

    def failing(x, token):
        return open(tmp_path / "clients" / "absent.csv")

    ways = [compared, lambda x, token: x + x, failing], {"token": "line-secret"}
    results = compare(*ways[0], args=(X,), kwargs=ways[1], out=tmp_path / "out")
    files = ["results.json", "report.html", "benchmark.json"]
    texts = [
        markdown.render([results]),
        *((tmp_path / "out" / f).read_text("utf-8") for f in files),
    ]
    for secret in ("hunter2", "helper-secret", "line-secret", str(tmp_path), "clients/"):
        assert not any(secret in text for text in texts), secret
    code = results.contenders[0].code["functions"]
    assert "def compared" in code and "\nlambda x, token: x + x\n" in code
    assert "absent.csv" in results.cells[2].reason and "module own_library" in texts[2]


def test_a_file_under_the_home_folder_is_recorded_with_a_tilde_and_resumes(
    workload, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    file = workload("inputs = print\nFUNCTIONS = {'numpy': abs}")
    np.save(tmp_path / "x.npy", X)
    first = compare(file, data=tmp_path / "x.npy", frameworks="numpy", out=tmp_path / "out")
    assert first.settings.cases == ["~/mine.py"] and str(tmp_path) not in first.model_dump_json()
    assert harness.compare(out=tmp_path / "out", resume=True).cells == first.cells


@pytest.mark.parametrize(
    "text, wanted",
    [
        ("No such file: '/srv/my clients/a.csv'", "No such file: '…/a.csv'"),
        (r"cannot open C:\Users\me\a.csv now", "cannot open …/a.csv now"),
        ("(/usr/lib/x.so) and /opt/y/z.so", "(…/x.so) and …/z.so"),
        ("see https://example.org/a/b for a/b/c, or 1 / 2 / 3", None),
    ],
)
def test_folders_are_taken_out_of_messages(text, wanted):
    assert without_folders(text) == (wanted or text)


@pytest.mark.parametrize("change", ["state", "source"])
def test_a_module_that_is_left_out_still_ends_a_resume(library, tmp_path, change):
    options = {"args": (X,), "out": tmp_path / "out"}
    first = compare(library.twice, **options)
    assert compare(library.twice, resume=True, **options).cells == first.cells
    if change == "state":
        library.BROKEN = True
    else:
        with open(library.__file__, "a") as file:
            file.write("# edited")
    with pytest.raises(harness.InputError, match="cannot resume"):
        compare(library.twice, resume=True, **options)


def test_what_cannot_be_pickled_is_timed_in_the_callers_thread_and_labelled():
    database = sqlite3.connect(":memory:")  # which refuses any other thread
    ways = {
        "sql": lambda x, lock: x * database.execute("select 2").fetchone()[0],
        "plain": lambda x, lock: x + x,
        "wrong": lambda x, lock: x,
    }
    results = compare(ways, args=(X, threading.Lock()), accept=lambda a, b: (a == b).all())
    database.close()
    assert statuses(results) == ["ok", "ok", "mismatch"]
    sql, plain, _ = results.cells
    assert sql.in_caller and plain.in_caller and sql.rounds == plain.rounds
    assert "timed in your own process" in " ".join(str(results).split())


def test_there_too_the_callers_arguments_are_left_alone():
    lock, values = threading.Lock(), [3, 1, 2]
    results = compare(lambda v, lock: v.sort(), lambda v, lock: sorted(v), args=(values, lock))
    assert statuses(results) == ["ok", "ok"] and values == [3, 1, 2]


def test_threads_that_run_on_leave_the_rivals_unranked_and_ungated(monkeypatch):
    """The clock says that another thread is busy, which a busy machine might not let one be."""
    monkeypatch.setattr("harness.run.in_caller.PATIENCE_S", 0.01)
    monkeypatch.setattr(time, "process_time", time.perf_counter)
    lock = threading.Lock()
    ways = lambda x: lock.locked() or x + 1, lambda x: time.sleep(0.005) or x + 1
    results = harness.compare(*ways, args=(X,), budget=0.5, fail_slower="10%")
    assert [(cell.status, cell.rank) for cell in results.cells] == [("ok", None)] * 2
    assert (results.gate, results.cells[1].versus.verdict) == ([], "unsure")
    assert "threads that do not stop" in " ".join(str(results).split())


def test_a_cached_function_in_a_script_beside_a_package_called_frameworks(tmp_path):
    (tmp_path / "frameworks").mkdir()
    (tmp_path / "frameworks" / "__init__.py").write_text("SCALE = 2")
    (tmp_path / "frameworks" / "numpy.py").write_text(
        "from frameworks import SCALE\ndef scaled(n): return n * SCALE"
    )
    (tmp_path / "run.py").write_text(
        "import functools, harness, frameworks.numpy as own\n"
        "@functools.lru_cache\n"
        "def cached(n): return n + n\n"
        "for rival in (lambda n: n + n, cached):\n"
        "    cells = harness.compare(own.scaled, rival, args=(4,), budget=0.01).cells\n"
        "    print(*(f'{cell.status} {cell.in_caller}' for cell in cells))\n"
        "import frameworks; print(frameworks.SCALE)"
    )
    assert python(tmp_path / "run.py") == "ok False ok False\nok True ok True\n2\n"


@pytest.mark.skipif(os.name != "posix", reason="kills with a signal")
def test_the_next_run_removes_what_a_killed_one_left(tmp_path):
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    script = "import harness, os; harness.compare(lambda n: {}, args=(1,), budget=0.01)"
    killed = script.format(f"os.kill(caller, {int(signal.SIGKILL)})").replace(
        "; ", "; caller = os.getpid(); ", 1
    )
    subprocess.run([sys.executable, "-c", killed], env=variables)
    assert list(tmp_path.iterdir())
    python("-c", script.format("n"), env=variables)
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_names_the_file_and_the_way_on(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", full)
    with pytest.raises(OSError, match=r"cannot write .*\.npy.*--resume --out"):
        compare(abs, args=(X,), out=tmp_path)
