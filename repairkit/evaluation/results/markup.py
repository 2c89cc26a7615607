"""A figure ± its standard error, and any other text, written in HTML or in LaTeX."""

import html
import math
from collections.abc import Callable
from decimal import ROUND_CEILING, Decimal
from typing import NamedTuple, Self

from repairkit.evaluation.execution.outcome import RANKED

#: No more digits of a figure are shown, however small its error.
MOST_DIGITS = 4
#: Figures of these powers of ten are written out, and others get an exponent.
_PLAIN_POWERS = range(-3, MOST_DIGITS)
_LATEX_TEXT = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # A row that starts with one of these would be read as an argument of the \\ before it.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


class Markup(NamedTuple):
    """How one language writes text, mathematics, figure ± error and a power of ten."""

    text: Callable[[str], str]
    math: Callable[[str], str]
    estimate: str
    scaled: str


HTML = Markup(
    html.escape, lambda tex: rf"\({html.escape(tex)}\)", "{} ± {}", "({} ± {}) × 10<sup>{}</sup>"
)
LATEX = Markup(
    lambda text: text.translate(_LATEX_TEXT),
    "${}$".format,
    r"${} \pm {}$",
    r"$({} \pm {}) \times 10^{{{}}}$",
)


class Estimate(float):
    """A figure that knows its error and status. As a float, it can be highlighted."""

    se: float
    status: str

    @classmethod
    def of(cls, value: float, se: float, status: str) -> Self:
        """Return a figure, or NaN for one that must not be relied on."""
        estimate = cls(value if status in RANKED else math.nan)
        estimate.se, estimate.status = se, status
        return estimate

    def write(self, markup: Markup) -> str:
        """Round to the error's first digit. The error is rounded up, so it never shows as 0."""
        if self.status not in RANKED:
            return markup.text(self.status)
        remark = "" if self.status == "ok" else markup.text(f" ({self.status})")
        if self == self.se == 0:
            return "0" + remark
        if not math.isfinite(self + self.se):
            return markup.math(f"{self:g}".replace("inf", r"\infty")) + remark
        power = math.floor(math.log10(max(abs(self), self.se)))
        last_place = power - MOST_DIGITS + 1
        if self.se:
            last_place = max(last_place, math.floor(math.log10(self.se)))
        shift = 0 if power in _PLAIN_POWERS else power
        step = Decimal(1).scaleb(last_place - shift)
        value, se = (Decimal(str(float(each))).scaleb(-shift) for each in (self, self.se))
        texts = f"{value.quantize(step):f}", f"{se.quantize(step, ROUND_CEILING):f}"
        return (markup.scaled if shift else markup.estimate).format(*texts, shift) + remark
