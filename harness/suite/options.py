"""The suite's options. They are a plugin of their own, as a project may have a --devices too."""

import pytest

LISTS = ("frameworks", "devices", "dtypes", "modes", "threads")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "as for python -m harness compare")
    group.addoption("--case", action="append", dest="cases", help="a CASE; may be repeated")
    for name in LISTS:
        group.addoption(f"--{name}", help="a comma list")
