"""The entry point of `python -m harness`."""

import sys

# `python -m` looks in the current folder first, where a numpy.py or a harness/ may be the user's.
if not sys.flags.safe_path:
    del sys.path[0]
try:
    # If the `harness` that Python imported is the user's, forget it, so that ours loads below.
    # If it is ours, this lookup raises ImportError when a numpy.py hides NumPy.
    if not hasattr(sys.modules["harness"], "InputError"):
        del sys.modules["harness"]
except ImportError as clash:
    sys.exit(f"error: {clash}")

from harness.cli.app import main

main()
