"""Numbers written with as many digits as their uncertainty warrants."""

import math

import numpy as np

from repairkit.inference.intervals import Interval
from repairkit.validation import Values

#: Past these powers of ten, a number is written with an exponent.
_SMALLEST_PLAIN, _LARGEST_PLAIN = -8, 12


def percent(level: float) -> str:
    """Return a confidence level as it is written in a sentence."""
    return f"{100 * level:.10g}%"


class Digits:
    """Writes numbers to three digits of the first uncertainty that is positive and finite.

    An array is written as its mean.
    """

    def __init__(self, *uncertainties: Values) -> None:
        sizes = (float(np.mean(size)) for size in uncertainties)
        self._last = math.floor(math.log10(next((at for at in sizes if 0 < at < math.inf), 1))) - 2

    def write(self, values: Values) -> str:
        """Return one number."""
        value = float(np.mean(values))
        if value == 0 or not math.isfinite(value):
            return f"{abs(value):g}"
        first = math.floor(math.log10(abs(value)))
        if self._last >= _SMALLEST_PLAIN and first <= _LARGEST_PLAIN:
            # A value far below the uncertainty keeps two digits of its own, and never reads as 0.
            return f"{value:,.{max(-self._last, min(1 - first, -_SMALLEST_PLAIN), 0)}f}"
        return f"{value:.{min(max(first - self._last, 1), 16)}e}"

    def span(self, interval: Interval) -> str:
        """Return "1.2 to 3.4", or "none" for an interval without ends."""
        is_finite = np.isfinite(interval.width).all()
        return " to ".join(map(self.write, interval)) if is_finite else "none"
