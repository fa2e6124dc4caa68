"""The names from `result_parts.py` and `alignment.py` that the rest of the package uses."""

from harness.agreement.alignment import OtherForm, lined_up, regrouped
from harness.agreement.result_parts import SMALL_BYTES, Part, Result, read

__all__ = ["SMALL_BYTES", "OtherForm", "Part", "Result", "lined_up", "read", "regrouped"]
