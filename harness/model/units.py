"""Figures in the unit that suits them."""

_TIMES = [(86400, "days"), (3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"), (1e-6, "µs")]
_SIZES = [(1e15, "PB"), (1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")]


def figure(value: float) -> str:
    """Three significant digits, with no exponent unless the value is tiny."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:#.3g}"


def duration(seconds: float) -> str:
    for scale, unit in _TIMES:
        # 90 s reads better than 1.50 min.
        if float(f"{seconds:.3g}") >= (2 * scale if scale > 1 else scale):
            return f"{figure(seconds / scale)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


def rough_duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds > 90 else f"{max(round(seconds, -1), 10):.0f} s"


def size(count: float) -> str:
    for scale, unit in _SIZES:
        if float(f"{count:.3g}") >= scale:
            return f"{figure(count / scale)} {unit}"
    return f"{count:.0f} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def written(value: float, digits: int = 4) -> str:
    return f"{float(value):.{digits}g}".replace("nan", "NaN")
