"""Formatting of numbers, times and sizes for people to read."""

# Each unit with its size in seconds or in bytes, largest first.
_TIME_UNITS = [(86400, "days"), (3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"), (1e-6, "µs")]
_SIZE_UNITS = [(1e15, "PB"), (1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")]


def _round_to_three_digits(value: float) -> float:
    return float(f"{value:.3g}")


def figure(value: float) -> str:
    """Format a number to three significant digits, with no exponent unless it is tiny."""
    rounded = _round_to_three_digits(value)
    if abs(rounded) >= 100:
        return f"{rounded:,.0f}"
    return f"{rounded:#.3g}"  # the "#" keeps trailing zeros, as in 1.50


def duration(seconds: float) -> str:
    """Format a time to three significant digits in the unit that suits it, such as "1.50 ms"."""
    # Rounding comes first, so that 0.9996 s reads "1.00 s" and not "1,000 ms".
    rounded = _round_to_three_digits(seconds)
    for scale, unit in _TIME_UNITS:
        # Minutes, hours and days are used from two up, since 90 s reads better than 1.50 min.
        threshold = 2 * scale if scale > 1 else scale
        if rounded >= threshold:
            return f"{figure(seconds / scale)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


def rough_duration(seconds: float) -> str:
    """Format an estimated time in whole minutes or, up to 90 s, in tens of seconds."""
    if seconds > 90:
        return f"{seconds / 60:.0f} min"
    return f"{max(round(seconds, -1), 10):.0f} s"


def size(count: float) -> str:
    """Format a count of bytes in the decimal unit that suits it, such as "1.50 MB"."""
    rounded = _round_to_three_digits(count)
    for scale, unit in _SIZE_UNITS:
        if rounded >= scale:
            return f"{figure(count / scale)} {unit}"
    return f"{count:.0f} B"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun in the singular or plural: "1 cell" or "1,200 cells"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def format_value(value: float, digits: int = 4) -> str:
    """Format a computed value to at most `digits` significant digits. NaN is spelled "NaN"."""
    return f"{float(value):.{digits}g}".replace("nan", "NaN")
