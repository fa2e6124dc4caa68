"""The frameworks as a pytest-benchmark suite: python -m harness.suite [OPTIONS]."""
