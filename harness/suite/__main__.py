"""Run the suite under pytest, and pass the command line's options on to it."""

import sys

import pytest

SUITE_ARGUMENTS = ["--pyargs", "harness.suite.test_cells", "-p", "harness.suite.options"]

sys.exit(pytest.main([*SUITE_ARGUMENTS, *sys.argv[1:]]))
