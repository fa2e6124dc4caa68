"""The suite's command-line options.

They are a pytest plugin of their own, loaded only for the suite, since a user's project may define
an option such as --devices too.
"""

import pytest

LIST_OPTIONS = ("frameworks", "devices", "dtypes", "modes", "threads")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "as for python -m harness compare")
    group.addoption("--case", action="append", dest="cases", help="a CASE; may be repeated")
    for name in LIST_OPTIONS:
        group.addoption(f"--{name}", help="a comma list")
