"""Single values as text, so that values which NumPy cannot hold as numbers can be compared.

Equal values get the same text, whatever their types: `Decimal("1.50")` and `Fraction(3, 2)` are
both "⟨1.5⟩". A string is its own text, and anything else is in ⟨brackets⟩, so that "1" is not 1.
An array of text has NumPy's dtype `object`.
"""

import datetime
import enum
import inspect
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np

from harness.wire.arrays import OPAQUE, Array
from harness.wire.nests import package_of

INTEGER_TYPES = (int, np.integer)
NUMBER_TYPES = (bool, int, float, complex, np.number, np.bool_)
SCALAR_TYPES = (
    *NUMBER_TYPES,
    str,
    bytes,
    bytearray,
    type(None),
    Decimal,
    Fraction,
    enum.Enum,
    PurePath,
    UUID,
    np.generic,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    np.dtype,
)
PANDAS_SCALAR_NAMES = {"NAType", "Period", "Interval"}

# Python refuses to write very long integers in decimal, so from this many bits they are in hex.
HEX_FROM_BITS = 10_000
# float64 holds every integer up to this one exactly.
MAX_EXACT_INTEGER = 2**53


def is_number_type(scalar_type: type) -> bool:
    """Return whether NumPy can compute with this type. Decimals and durations do not count."""
    if scalar_type.__name__ == "bfloat16":  # it is no subclass of np.number
        return True
    return issubclass(scalar_type, NUMBER_TYPES) and not issubclass(scalar_type, np.timedelta64)


def is_scalar(value: Any) -> bool:
    """Return whether a value is compared whole, as a number, string, date or function is."""
    if isinstance(value, SCALAR_TYPES) or inspect.isclass(value) or inspect.isroutine(value):
        return True
    return package_of(value) == "pandas" and type(value).__name__ in PANDAS_SCALAR_NAMES


def as_text(value: Any) -> str:
    """Return a string as it is, and a description of anything else in ⟨brackets⟩."""
    if isinstance(value, str):
        return str.__str__(value)  # a subclass, such as an enum, may override __str__
    return f"⟨{_describe(value)}⟩"


def _describe(value: Any) -> str:
    """Return the text of a value, without the brackets."""
    # Dates ("M") and durations ("m") keep their NumPy types, since `item` would turn one that is
    # measured in nanoseconds into a plain integer.
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, str):
        return repr(value)
    if isinstance(value, (bytes, bytearray)):
        return repr(bytes(value))
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_describe, value)) + ")"
    if isinstance(value, frozenset):
        return "{" + ", ".join(sorted(map(_describe, value))) + "}"
    if isinstance(value, (datetime.date, np.datetime64)):
        return _describe_date(value)
    if isinstance(value, (datetime.timedelta, np.timedelta64)):
        return _describe_duration(value)
    if isinstance(value, (int, float, Decimal, Fraction)):
        return _describe_number(value)
    if inspect.isclass(value) or inspect.isroutine(value):
        return _describe_callable(value)
    return str(value)


def _describe_callable(function_or_class: Any) -> str:
    """Return the qualified name, or mark a lambda or a closure as impossible to compare."""
    name = str(function_or_class.__qualname__)
    # A name with "<lambda>" or "<locals>" in it does not tell one function from another.
    if "<" in name and inspect.isroutine(function_or_class):
        # This gives "opaque function". `as_text` puts the bracket back.
        return OPAQUE.removeprefix("⟨") + "function"
    return name


def _describe_number(number: Any) -> str:
    """Return the same text for the same number, whatever its type."""
    try:
        fraction = Fraction(number)
    except (ValueError, OverflowError):  # NaN or infinity
        return str(float(number))
    if fraction.denominator == 1:
        if fraction.numerator.bit_length() >= HEX_FROM_BITS:
            return hex(int(fraction))
        return str(fraction)
    if isinstance(number, float):
        return repr(number)
    decimal = Decimal(fraction.numerator) / fraction.denominator
    if decimal == fraction:
        return str(decimal.normalize())
    return str(fraction)  # such as 1/3, which no decimal equals


def _describe_date(date: Any) -> str:
    """Return the local date and time in ISO form, and the offset from UTC if there is one."""
    offset = ""
    if getattr(date, "tzinfo", None):
        offset = date.strftime("%z")
        date = date.replace(tzinfo=None)
    if hasattr(date, "to_datetime64"):  # this keeps the nanoseconds of a pandas Timestamp
        date = date.to_datetime64()
    local_time = np.datetime_as_string(np.datetime64(date), unit="auto")
    return f"{local_time}{offset}"


def _describe_duration(duration: Any) -> str:
    """Return a duration in seconds, to the nanosecond."""
    if hasattr(duration, "to_timedelta64"):  # this keeps the nanoseconds of a pandas Timedelta
        duration = duration.to_timedelta64()
    else:
        duration = np.timedelta64(duration)
    unit = np.datetime_data(duration.dtype)[0]
    if np.isnat(duration) or unit in ("Y", "M"):  # years and months have no fixed length
        return str(duration)
    whole_seconds, remainder = divmod(duration, np.timedelta64(1, "s"))
    nanoseconds = int(remainder / np.timedelta64(1, "ns"))
    seconds = Decimal(int(whole_seconds)) + Decimal(nanoseconds) / 10**9
    return f"{seconds:f} s"


def text_array(values: Sequence[Any] | Array) -> Array:
    """Return a flat array with the text of each value."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "M":  # dates, which NumPy can format all at once
            dates = np.datetime_as_string(values.reshape(-1), unit="auto").tolist()
            return np.array([f"⟨{date}⟩" for date in dates], object)
        # `tolist` would turn a duration that is measured in nanoseconds into a plain integer.
        are_durations = values.dtype.kind == "m"
        values = list(values.flat) if are_durations else values.reshape(-1).tolist()
    return np.array([value if type(value) is str else as_text(value) for value in values], object)


def scalar_array(values: Sequence[Any]) -> Array:
    """Return an array of numbers if NumPy can hold every value exactly, and otherwise of text."""
    types = set(map(type, values))
    if not all(map(is_number_type, types)):
        return text_array(values)
    numbers = np.array(values)
    if numbers.dtype == object:  # some integer needs more than 64 bits
        return text_array(values)
    has_integers = any(issubclass(scalar_type, INTEGER_TYPES) for scalar_type in types)
    if numbers.dtype.kind == "f" and has_integers and _has_integer_beyond_float64(values):
        return text_array(values)
    return numbers


def _has_integer_beyond_float64(values: Sequence[Any]) -> bool:
    integers = (value for value in values if isinstance(value, INTEGER_TYPES))
    return any(abs(int(integer)) > MAX_EXACT_INTEGER for integer in integers)
