"""One benchmark for each cell that `compare` would plan, in the same workers."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.cases import plan_cases
from harness.errors import InputError
from harness.machine import usable_cores
from harness.options import parse_options
from harness.plan import plan_cells, require_possible
from harness.results import Settings
from harness.run.case import Run
from harness.run.roster import assemble
from harness.run.workers import Pool

LISTS = ("frameworks", "devices", "dtypes", "modes", "threads")


def pytest_addoption(parser):
    group = parser.getgroup("harness", "as for python -m harness compare")
    group.addoption("--case", action="append", dest="cases", help="a CASE; may be repeated")
    for name in LISTS:
        group.addoption(f"--{name}", help="a comma list")


def plan(config):
    given = {name: config.getoption(name, None) for name in ("cases", *LISTS)}
    settings = Settings(**{"threads": [usable_cores()]} | parse_options(given))
    cases = plan_cases(settings, [])
    stack = ExitStack()
    config.add_cleanup(stack.close)
    pool = stack.enter_context(Pool(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
    workloads = [case.workload for case in cases]
    # Only a framework's own worker knows its devices, so workers start while tests are collected.
    entrants = assemble(pool, settings.frameworks, settings.threads[0], workloads, lambda _: None)
    require_possible(settings, entrants, "no framework sees a GPU")
    run = Run(pool, entrants, settings, lambda _: None)
    return [(run, case, cell) for case in cases for cell in plan_cells(case, entrants, settings)]


def pytest_generate_tests(metafunc):
    try:
        planned = plan(metafunc.config)
    except InputError as error:
        pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)
    metafunc.config.harness_plan = {cell.id: (run, case, cell) for run, case, cell in planned}
    # Plain strings, so that --benchmark-group-by=param:framework works and the JSON can hold them.
    metafunc.parametrize(
        "case, framework, device, cell_id",
        [pytest.param(c.case, c.contender, c.device, c.id, id=c.id) for _, _, c in planned],
    )
