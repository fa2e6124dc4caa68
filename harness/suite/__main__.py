import sys

import pytest

sys.exit(
    pytest.main(
        ["--pyargs", "harness.suite.test_cells", "-p", "harness.suite.options", *sys.argv[1:]]
    )
)
