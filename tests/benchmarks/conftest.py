from harness.suite.options import pytest_addoption  # noqa: F401
