"""The `harness_compare` fixture. Every run of pytest loads this, so it imports nothing slow."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest


def pytest_itemcollected(item: pytest.Item) -> None:
    """pytest-benchmark's --benchmark-only and --benchmark-skip go by the use of its fixture."""
    names = getattr(item, "fixturenames", [])
    if "harness_compare" in names and "benchmark" not in names:
        names += ["benchmark"] * hasattr(item.config, "_benchmarksession")


@pytest.fixture
def harness_compare(request: pytest.FixtureRequest) -> Iterator[Callable[..., Any]]:
    """Called like harness.compare. It fails the test if a cell is wrong or none was timed."""
    from harness.pytest_plugin.comparing import Comparer

    comparer = Comparer(request)
    yield comparer
    comparer.close()
