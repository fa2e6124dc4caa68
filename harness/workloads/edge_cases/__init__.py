"""Awkward inputs with known answers. `audit` puts them to a framework, `check` to an adapter."""
