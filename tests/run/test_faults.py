"""Whatever a worker does costs its own cell, and the run goes on."""

import pytest

# Each goes wrong at 8×8 alone, and has to come back for 9×9.
AT_ONE_SIZE = {
    "segfaults": ("import ctypes; ctypes.string_at(0)", "error", "SIGSEGV"),
    "killed": ("os.kill(os.getpid(), signal.SIGKILL)", "error", "SIGKILL"),
    "exits": ("print('last words'); os._exit(3)", "error", "status 3, after printing: last words"),
    "raises": ("raise ValueError('no luck')", "error", "ValueError: no luck"),
    "hangs": ("time.sleep(600)", "timeout", "--timeout"),
    "greedy": ("np.empty(2**60, 'u1')", "out_of_memory", "MemoryError"),
    "garbles": ("raise Unsupported('a\\udcffb')", "unsupported", "a?b"),
    "declines": ("raise Unsupported('not today')", "unsupported", "not today"),
}


@pytest.fixture(scope="module")
def run(run_compare, plugin):
    body = "def matmul(self, a, b):\n    if len(a) == 8:\n        {}\n    return a @ b"
    files = [plugin(name, body.format(fault)) for name, (fault, _, _) in AT_ONE_SIZE.items()]
    files += [
        plugin("unimportable", "def setup(self, settings): import no_such_library"),
        plugin("unparsable", "def (").rename(files[0].with_name("unparsable.py")),
        plugin(
            "floods",
            """
            def matmul(self, a, b):
                os.write(1, b'{"value": 1}\\n' * 20_000)
                return a @ b
            """,
        ),
    ]
    return run_compare("matmul:8,9", "--timeout", 2, frameworks=[*files, "numpy"])


@pytest.mark.parametrize("name", AT_ONE_SIZE)
def test_a_fault_costs_one_cell(run, name):
    _, status, cause = AT_ONE_SIZE[name]
    cell = run.cell(contender=name, case="matmul:8")
    assert (cell["status"], cell["median_s"]) == (status, None)
    assert cause in cell["reason"]
    assert run.cell(contender=name, case="matmul:9")["status"] == "ok"


@pytest.mark.parametrize(
    "name, cause", [("unimportable", "no_such_library"), ("unparsable", "SyntaxError")]
)
def test_a_failed_import_is_an_error_in_each_of_its_cells(run, name, cause):
    cells = [cell for cell in run.cells if cell["contender"] == name]
    assert [cell["status"] for cell in cells] == ["error", "error"]
    assert cause in cells[0]["reason"]


def test_a_flood_reaches_neither_the_pipe_nor_the_terminal_and_is_cut_in_the_log(run):
    assert run.cell(contender="floods", case="matmul:8")["status"] == "ok"
    assert '"value"' not in run.stdout + run.stderr
    assert 2**20 <= (run.out / "workers.log").stat().st_size < 2**21


def test_the_first_cell_that_works_is_the_baseline(run):
    versus = run.cell(contender="numpy", case="matmul:8")["versus"]
    assert versus["baseline"] == run.cell(contender="floods", case="matmul:8")["id"]
    assert run.status == 1
    assert (run.out / "report.html").exists()


@pytest.mark.parametrize("name", ["segfaults", "exits", "hangs"])
def test_a_baseline_that_fails_while_it_is_timed_hands_over(run_compare, plugin, name):
    fault, status, cause = AT_ONE_SIZE[name]
    dying = plugin(
        "x", f"def matmul(self, a, b):\n    if is_in_a_turn(): {fault}\n    return a @ b"
    )
    run = run_compare("matmul:8", "--timeout", 2, frameworks=[dying, "a=numpy", "b=numpy"])
    dead, first, second = run.cells
    assert (dead["status"], dead["samples_s"]) == (status, []) and cause in dead["reason"]
    assert (first["versus"], second["versus"]["baseline"]) == (None, first["id"])


def test_an_answer_that_is_wrong_only_in_the_first_timing_process_is_not_ranked(
    run_compare, plugin, tmp_path
):
    body = f"""
        wrong = False

        def matmul(self, a, b):
            if is_in_a_turn() and not os.path.exists(flag := {str(tmp_path / "flag")!r}):
                open(flag, "w").close()
                self.wrong = True
            return a @ b + self.wrong
        """
    (cell,) = run_compare("matmul:8", frameworks=[plugin("x", body)], budget=1).cells
    assert cell["status"] == "mismatch" and "last timed output" in cell["reason"]


def test_a_crash_does_not_cost_the_other_cells_of_its_worker(run_compare, plugin):
    body = "def matmul(self, a, b): return os._exit(1) if a.itemsize == 8 else a @ b"
    run = run_compare("matmul:8", "--dtypes", "float32,float64", frameworks=[plugin("x", body)])
    assert [cell["status"] for cell in run.cells] == ["ok", "error"]


def test_an_import_that_hangs_is_given_up_once(plugin, monkeypatch):
    import harness

    monkeypatch.setattr("harness.run.pool.IMPORT_S", 10)
    stuck = plugin("stuck", "def setup(self, settings): time.sleep(600)")
    results = harness.compare("matmul:8,9", frameworks=[stuck, "numpy"], timeout=5, budget=0.01)
    assert [cell.status for cell in results.cells] == ["timeout", "ok"] * 2
    assert "failed to start" in results.cells[0].reason


def test_a_case_too_big_for_the_machine_is_skipped_with_what_it_needs(run_compare):
    run = run_compare("matmul:1000000,8", "cosine:1000000x8")
    huge, small, all_pairs = run.cells
    assert (run.status, huge["status"], small["status"]) == (0, "skipped", "ok")
    assert "TB of memory" in huge["reason"]
    assert all_pairs["status"] == "skipped" and "cosine_topk" in all_pairs["reason"]


def test_a_cell_that_is_wrong_only_after_a_restart_is_not_ranked(run_compare, plugin, tmp_path):
    flag = str(tmp_path / "crashed")
    body = f"""
        def matmul(self, a, b):
            if a.itemsize == 8:
                open({flag!r}, "w").close()
                os._exit(1)
            return a * b if os.path.exists({flag!r}) else a @ b
        """
    run = run_compare("matmul:8", "--dtypes", "float32,float64", frameworks=[plugin("x", body)])
    assert [cell["status"] for cell in run.cells] == ["mismatch", "error"]


def test_odd_answers_about_itself_cost_an_adapter_no_more_than_its_cells(
    run_harness, plugin, tmp_path
):
    files = [
        plugin("cuda", "def devices(self): return ['cpu', 'cuda:0']"),
        plugin("nameless", "def device_name(self, device): return None"),
        plugin("garbled", "def version(self): return '1\\udcff'"),
        plugin("wanders", "def setup(self, settings): os.chdir(os.path.dirname(__file__))"),
    ]
    options = "--frameworks", ",".join(map(str, files)), "--budget", 0.01, "--out", "relative"
    run = run_harness("compare", "matmul:8", *options, cwd=tmp_path)
    run.out = tmp_path / "relative"
    assert [cell["status"] for cell in run.cells] == ["error", "ok", "ok", "ok"]
    assert "cpu or gpu:N, not 'cuda:0'" in run.cells[0]["reason"]


def test_a_hook_that_needs_its_framework_does_not_hide_why_that_failed_to_start(
    run_compare, plugin
):
    body = "def setup(self, settings): raise OSError('no libmine')\n"
    run = run_compare(
        "matmul:8", frameworks=[plugin("x", body + "def is_out_of_memory(self, e): lib")]
    )
    assert "no libmine" in run.cells[0]["reason"]
