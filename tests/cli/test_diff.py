import pytest
import typer
from typer.testing import CliRunner

from harness.cli.viewing import diff
from harness.wire.errors import InputError
from tests.views.constructed import cell, finding, run


@pytest.fixture
def diffed(tmp_path):
    def invoke(old, new, *options):
        paths = [tmp_path / "old.json", tmp_path / "new.json"]
        for path, results in zip(paths, (old, new), strict=True):
            path.write_text(results.model_dump_json(), encoding="utf-8")
        app = typer.Typer()
        app.command()(diff)
        return CliRunner().invoke(app, [*map(str, paths), *options], catch_exceptions=False)

    return invoke


def three(a_s, others_s):
    return run([cell("a", a_s, noise=0), *(cell(label, others_s, noise=0) for label in "bc")])


def test_a_slower_machine_passes_the_gate_and_is_reported_as_drift(diffed):
    done = diffed(three(1, 1), three(2, 2), "--fail-slower", "10%")
    assert done.exit_code == 0
    assert "unchanged contenders took 2.0× as long" in done.output
    assert "compare --frameworks old=" in done.output


def test_a_slower_upgrade_fails_only_with_the_gate(diffed):
    new = three(0.65, 0.5)
    new.contenders[0].version = "2.0"
    assert diffed(three(1, 1), new).exit_code == 0
    assert diffed(three(1, 1), new, "--fail-slower", "50%").exit_code == 0
    done = diffed(three(1, 1), new, "--fail-slower", "10%", "--markdown")
    assert done.exit_code == 1
    assert "| a version | 1.0 | 2.0 |" in done.output
    assert ", a takes 1.3× as long as before" in done.output


def test_a_cell_that_stopped_fails_the_gate_with_its_reason(diffed):
    new = run([cell("a", None, status="error", reason="segfault")])
    done = diffed(run([cell("a", 1)]), new, "--fail-slower", "10%")
    assert done.exit_code == 1
    assert "ok → error" in done.output
    assert "segfault" in done.output


def test_two_audits(diffed):
    old, new = run(findings=[finding("a", "0.24", "wrong")]), run(findings=[finding("a", "0.96")])
    assert "| 0.96 | 0.24 (wrong) | 0.96 |" in diffed(old, new, "--markdown").output
    with pytest.raises(InputError, match="an audit has none"):
        diffed(old, new, "--fail-slower", "10%")


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (run(findings=[finding("a", "1")]), "cannot diff"),
        (run([cell("z", 1)]), "nothing in common"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(diffed, new, cause):
    with pytest.raises(InputError, match=cause):
        diffed(three(1, 1), new)


def test_a_lone_contender_is_told_to_keep_a_control_and_a_starved_one_is_not(diffed):
    assert "Drift unknown" in diffed(run([cell("a", 1)]), run([cell("a", 1)])).output
    output = diffed(three(1, 1), run([cell(label, 1, core_wait=1) for label in "abc"])).output
    assert "Drift unknown" not in output
    assert "threads waited for a core" in " ".join(output.split())


def test_a_gate_that_passes_says_how_much_it_could_not_see(diffed):
    starved = run([cell(label, 1, core_wait=1) for label in "abc"])
    steady, blind = (
        diffed(three(1, 1), new, "--fail-slower", "10%", "--markdown").output
        for new in (three(1, 1), starved)
    )
    assert "Gate passed" in steady and "could hide" not in steady
    assert (
        "could hide in the 3 cells that it could not decide" in blind
        and "the machine's change is still in it" in blind
    )


def test_a_contender_in_one_audit_only_is_named_and_changes_no_finding(diffed):
    old = run(findings=[finding("a", "0.96")])
    new = run(findings=[finding("a", "0.96"), finding("b", "0.24", "wrong")])
    output = diffed(old, new).output
    assert "No answer changed." in output and "Only the new audit has b." in output


def test_unsure_fail_fails_only_a_gate_that_cannot_see(diffed):
    strict = "--fail-slower", "10%", "--unsure", "fail"
    assert diffed(three(1, 1), three(1, 1), *strict).exit_code == 0
    alone = diffed(run([cell("a", 1)]), run([cell("a", 1)]), *strict)
    assert alone.exit_code == 1 and "A slowdown of up to 2.0× could hide" in alone.output
    with pytest.raises(InputError, match="give --fail-slower too"):
        diffed(three(1, 1), three(1, 1), "--unsure", "fail")


def test_a_change_of_method_is_no_change_of_speed(diffed):
    new = three(3, 1)
    new.timing += 1
    done = diffed(three(1, 1), new, "--fail-slower", "10%", "--markdown")
    assert done.exit_code == 0 and "timed by different methods" in done.output
    assert "| slower |" not in done.output and "undecided" in done.output


def test_a_default_thread_count_that_changed_with_the_method_still_pairs_the_cells(diffed):
    old, new = (run([cell(name, 1, threads=count) for name in "ab"]) for count in (16, 8))
    new.timing = old.timing + 1
    done = diffed(old, new, "--fail-slower", "10%")
    assert done.exit_code == 0 and "2 unsure" in done.output and "absent" not in done.output


def test_it_opens_with_what_got_slower_or_that_nothing_did(diffed):
    steady, slowed = (diffed(three(1, 1), three(by, 1), "--markdown").output for by in (1, 1.5))
    assert steady.startswith("**Nothing is clearly more than 5% slower.**")
    assert slowed.startswith("**a became 1.5× slower at matmul:256.**")
