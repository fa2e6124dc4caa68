"""pytest tests/benchmarks [--case matmul:256] [--frameworks numpy,torch] [--benchmark-json ...]"""

from harness.suite.test_cells import pytest_generate_tests, test_cell  # noqa: F401
