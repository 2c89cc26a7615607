"""Numbers written with as many digits as their uncertainty warrants."""

import math

import numpy as np

from repairkit.inference.intervals import Interval
from repairkit.validation import Values

#: Past these powers of ten, a number is written with an exponent.
_SMALLEST_PLAIN, _LARGEST_PLAIN = -8, 12
#: A tiny difference adds at most this many digits.
_MOST_EXTRA = 4


def percent(level: float) -> str:
    """Return a confidence level as it is written in a sentence."""
    return f"{100 * level:.10g}%"


def round_down(value: Values) -> float:
    """Return a limit to two digits, on the side that keeps "at least" true."""
    unit = 10.0 ** (_first_digit(float(value)) - 1) if value else 1.0
    return math.floor(value / unit) * unit


def _first_digit(value: float) -> int:
    return math.floor(math.log10(abs(value)))


class Digits:
    """Writes numbers to three digits of the first uncertainty that is positive and finite.

    An array is written as its mean. ``show`` is a difference that must not be rounded away.
    """

    def __init__(self, *uncertainties: Values, show: Values = 0.0) -> None:
        sizes = (float(np.mean(size)) for size in uncertainties)
        self._last = _first_digit(next((size for size in sizes if 0 < size < math.inf), 1)) - 2
        if difference := float(np.mean(show)):
            self._last = max(min(self._last, _first_digit(difference)), self._last - _MOST_EXTRA)

    def write(self, values: Values) -> str:
        """Return one number."""
        value = float(np.mean(values))
        if value == 0 or not math.isfinite(value):
            return f"{abs(value):g}"
        first = _first_digit(value)
        if self._last >= _SMALLEST_PLAIN and first <= _LARGEST_PLAIN:
            # A value far below the uncertainty keeps two digits of its own, and never reads as 0.
            decimals = max(-self._last, min(1 - first, -_SMALLEST_PLAIN))
            return f"{round(value, decimals):,.{max(decimals, 0)}f}"
        return f"{value:.{min(max(first - self._last, 1), 16)}e}"

    def span(self, interval: Interval) -> str:
        """Return "1.2 to 3.4", or "none" for an interval without ends."""
        is_finite = np.isfinite(interval.width).all()
        return " to ".join(map(self.write, interval)) if is_finite else "none"
