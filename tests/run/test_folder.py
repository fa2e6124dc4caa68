import json
import sys

import pytest

from harness import storage
from harness.run.folder import claim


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
