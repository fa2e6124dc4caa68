import pytest

from harness.analysis import gate
from harness.model.results import Settings
from tests.views.constructed import cell


def apply_gate(cells, limit, **settings):
    return gate.apply_gate(cells, Settings(fail_slower=limit, **settings))


@pytest.mark.parametrize(
    "new, fires, warns",
    [
        (cell("new", 1.2), True, False),
        (cell("new", 1.05), False, False),
        (cell("new", 1.07), False, True),  # another process may measure 4% more
        (cell("new", 0.5), False, False),
        (cell("new", 1.1, noise=0.02), False, True),
        (cell("new", 3.0, core_wait=1.0), False, True),
        (cell("new", None, status="unsupported"), True, False),
    ],
)
def test_it_fires_only_when_sure(new, fires, warns):
    fired, undecided = apply_gate([cell("old", 1.0), new], 0.1)
    assert (bool(fired), bool(undecided)) == (fires, warns)
    fired, undecided = apply_gate([cell("old", 1.0), new], 0.1, unsure="fail")
    assert (bool(fired), undecided) == (fires or warns, [])


def test_a_cell_meets_the_same_cell_of_the_first_contender():
    cells = [
        cell(label, time_s, dtype=dtype)
        for label in ("old", "new")
        for dtype, time_s in [("float32", 1), ("float64", 2)]
    ]
    assert apply_gate(cells, 0.1) == ([], [])


def test_a_lost_device_fires():
    cells = [cell("old", 1), cell("old", 1, device="gpu:0"), cell("new", 1)]
    assert apply_gate(cells, 0.1)[0] == ["at matmul:256, new has no gpu:0, where old runs"]


def test_the_command_exits_1_when_a_cell_stops_running(run_compare, plugin):
    contenders = ["old=numpy", f"new={plugin('x', 'gram = None')}"]
    run = run_compare("gram:8", "--fail-slower", "10%", frameworks=contenders)
    assert run.status == 1
    assert "is unsupported, where old runs" in " ".join(run.stdout.split())


def test_a_lost_mode_fires():
    cells = [cell("old", 1), cell("old", 1, mode="xla"), cell("new", 1)]
    assert apply_gate(cells, 0.1)[0] == ["at matmul:256, new has no mode xla, where old runs"]


def test_a_cell_with_nothing_to_be_held_against_does_not_pass_in_silence():
    fired, (warning,) = apply_gate([cell("old", None, status="skipped"), cell("new", 9)], 0.1)
    assert not fired and warning.endswith("untested: old is skipped there")


def test_a_line_gives_names_and_a_ratio_of_two_figures():
    case = {"case_name": "256 × 256 product"}
    cells = [cell("numpy", 1, contender_name="NumPy", **case), cell("new", 2.34, **case)]
    (line,) = apply_gate(cells, 0.1)[0]
    start = "for the 256 × 256 product (matmul:256), new takes 2.3× as long as NumPy (between "
    assert line.startswith(start)


def test_the_limit_is_quoted_as_given():
    assert apply_gate([cell("old", 1), cell("new", 2)], 0.125)[0][0].endswith("limit of 12.5%")


@pytest.mark.parametrize("unsure, status", [("pass", 0), ("fail", 1)])
def test_the_command_fails_where_it_cannot_tell_if_asked_to(run_compare, unsure, status):
    options = "--fail-slower", "10%", "--unsure", unsure
    run = run_compare("gram:8", *options, frameworks=["a=numpy", "b=numpy"], budget=0.001)
    assert run.status == status and "undecided" in run.stdout
