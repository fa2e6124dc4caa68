"""Inputs with known answers. `audit` puts them to a framework, and `check` to an adapter."""
