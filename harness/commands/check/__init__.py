"""The `check` command: the conformance suite that every adapter must pass."""
