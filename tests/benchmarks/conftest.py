"""One benchmark for each cell that `compare` would plan, in the same workers."""

from contextlib import ExitStack

import pytest

from harness.model.results import Settings
from harness.planning.options import parse_options
from harness.planning.plan import plan
from harness.planning.presets import DEFAULT
from harness.run.discovery import discover
from harness.wire.errors import InputError

LISTS = ("frameworks", "devices", "dtypes", "modes", "threads")


def pytest_addoption(parser):
    group = parser.getgroup("harness", "as for python -m harness compare")
    group.addoption("--case", action="append", dest="cases", help="a CASE; may be repeated")
    for name in LISTS:
        group.addoption(f"--{name}", help="a comma list")


def planned_cells(config):
    given = {name: config.getoption(name, None) for name in ("cases", *LISTS)}
    settings = Settings(**{"cases": DEFAULT} | parse_options(given))
    stack = ExitStack()
    config.add_cleanup(stack.close)
    # Only a framework's own worker knows its devices, so workers start while tests are collected.
    run = stack.enter_context(discover(settings))
    return {cell.key: (run, case, cell) for case in plan(run) for cell in case.cells}


def pytest_generate_tests(metafunc):
    try:
        planned = planned_cells(metafunc.config)
    except InputError as error:
        pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)
    metafunc.config.harness_plan = {key.id: each for key, each in planned.items()}
    # Plain strings, so that --benchmark-group-by=param:framework works and the JSON can hold them.
    metafunc.parametrize(
        "case, framework, device, cell_id",
        [pytest.param(c.case, c.contender, c.device, c.id, id=c.id) for c in planned],
    )
