import json
import signal
import sys
from contextlib import suppress

import pytest

from harness.commands.publish import publishing
from harness.model import storage
from harness.run.folder import Folder, claim
from harness.wire.errors import InputError


def test_results_are_not_overwritten(run_compare):
    first = run_compare("matmul:8")
    before = first.results
    second = run_compare("matmul:9", out=first.out)
    assert second.status == 2 and "already holds results.json" in second.stderr
    assert second.results == before


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_an_unwritable_folder_is_found_before_any_worker_starts(run_compare, plugin, tmp_path, out):
    (tmp_path / "file").write_text("mine")
    teller = plugin("teller", "", top=f"open({str(tmp_path / 'started')!r}, 'w').close()")
    run = run_compare("matmul:8", frameworks=[teller], out=tmp_path / out)
    assert run.status == 2 and "cannot write to" in run.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
    assert (tmp_path / "file").read_text() == "mine"


def test_runs_started_at_once_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with claim(None) as first, claim(None) as second:
        assert first.path != second.path
        assert first.path.parent.name == "reports"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_write_that_fails_keeps_the_finished_cases_for_resume(run_compare, run_harness):
    import resource

    def no_room_past_100_kb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    # The operands fit, so it is the worker's output that finds no room, and then the report.
    run = run_compare("matmul:8,300x1x300", preexec_fn=no_room_past_100_kb)
    assert run.status == 1
    assert run.stderr.splitlines()[-1].startswith("error: ")
    assert [cell["status"] for cell in run.cells] == ["ok", "skipped"]
    assert not list(run.out.glob(".*"))
    resumed = run_harness("compare", "--resume", out=run.out)
    assert [cell["status"] for cell in resumed.cells] == ["ok", "ok"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_leaves_the_earlier_save_whole(tmp_path):
    file = tmp_path / "results.json"
    storage.write_atomically(file, '{"case": 1}')
    (tmp_path / ".results.json.partial").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        storage.write_atomically(file, '{"case": 2}')
    assert json.loads(file.read_text()) == {"case": 1}
    assert list(tmp_path.iterdir()) == [file]


def test_somebody_elses_benchmark_json_is_not_overwritten(tmp_path):
    (tmp_path / "benchmark.json").touch()
    with pytest.raises(InputError, match="already holds benchmark"), claim(tmp_path):
        pass


def test_a_name_too_long_is_a_bad_option(tmp_path):
    with pytest.raises(InputError, match="cannot write to"), claim(tmp_path / ("x" * 300)):
        pass


def test_resume_says_when_there_is_nothing_to_go_on_from(run_compare, tmp_path):
    run = run_compare("matmul:8", "--resume", out=tmp_path)
    assert run.status == 0 and "holds no results to resume" in run.stdout


def test_ctrl_c_while_the_report_is_written_does_not_lose_it(run_compare, tmp_path, monkeypatch):
    results = storage.load(run_compare("matmul:8").out)
    monkeypatch.setattr(storage, "save", lambda *_: signal.raise_signal(signal.SIGINT))
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), publishing({tmp_path: results}, Folder(tmp_path)):
            pass
    finally:
        assert signal.signal(signal.SIGINT, inherited) is signal.default_int_handler
    assert (tmp_path / "report.html").exists()
