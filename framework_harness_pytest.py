"""The `harness_compare` fixture.

Every run of pytest loads this, in any project. So it imports nothing slow, and it stands outside
the package: a project may have a module of its own that is called `harness`.
"""

from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest


def pytest_itemcollected(item: pytest.Item) -> None:
    """Make a test that uses `harness_compare` count as a user of pytest-benchmark's fixture.

    That is how --benchmark-only and --benchmark-skip tell which tests are benchmarks.
    """
    names = getattr(item, "fixturenames", [])
    uses_ours = "harness_compare" in names and "benchmark" not in names
    if uses_ours and hasattr(item.config, "_benchmarksession"):
        names.append("benchmark")


@pytest.fixture
def harness_compare(request: pytest.FixtureRequest) -> Iterator[Callable[..., Any]]:
    """Compare like harness.compare, and fail the test if a cell is wrong or none was timed."""
    package = import_module("harness")
    is_our_package = Path(package.__file__ or "harness").with_name("pytest_fixture.py").exists()
    if not is_our_package:
        message = (
            f"harness_compare needs the name `harness`, which {package.__file__} has: rename it"
        )
        pytest.fail(message, pytrace=False)
    from harness.pytest_fixture import Comparer

    comparer = Comparer(request)
    yield comparer
    comparer.close()
