"""A published figure beside ours, and the tolerances, which follow from the paper's noise."""

import math
from dataclasses import dataclass
from decimal import Decimal

#: The paper's figures carry Monte Carlo noise of 1 to 2%. This is twice the larger.
NOISE = 0.04
#: The number of draws that the paper seems to use.
PAPER_DRAWS = 20_000

STATED, INFERRED, DIRECTION = "stated", "inferred", "direction"


@dataclass(frozen=True)
class Comparison:
    """One line of the report.

    Attributes
    ----------
    quantity, expected, measured, tolerance : str
        What is compared, the source's figure, ours, and what counts as agreement.
    agrees : bool
        Whether our figure is within the tolerance.
    basis : {"stated", "inferred", "direction"}
        Whether the paper states the setting, we inferred part of it, or we chose our own grid.
    """

    quantity: str
    expected: str
    measured: str
    tolerance: str
    agrees: bool
    basis: str


def _within(quantity: str, expected: str, value: float, margin: float, basis: str) -> Comparison:
    """Compare a figure to an absolute margin."""
    agrees = bool(abs(value - float(expected)) <= margin)
    return Comparison(quantity, expected, f"{value:.5g}", f"± {margin:.2g}", agrees, basis)


def relative(quantity: str, expected: str, value: float, basis: str = STATED) -> Comparison:
    """Compare a Monte Carlo mean."""
    agrees = bool(abs(value / float(expected) - 1) <= NOISE)
    return Comparison(quantity, expected, f"{value:.4g}", f"± {NOISE:.0%}", agrees, basis)


def logarithm(
    quantity: str, expected: str, value: float, basis: str, divisor: float = 1
) -> Comparison:
    """Compare the log of a mean, over ``divisor``. The paper's rounding widens the margin."""
    rounding = 0.5 * 10 ** int(Decimal(expected).as_tuple().exponent)
    return _within(quantity, expected, value, NOISE / divisor + rounding, basis)


def probability(quantity: str, expected: str, value: float, basis: str = STATED) -> Comparison:
    """Compare a share of the paper's draws, to three binomial standard errors."""
    share = float(expected)
    return _within(
        quantity, expected, value, 3 * math.sqrt(share * (1 - share) / PAPER_DRAWS), basis
    )


def claim(
    quantity: str, expected: str, measured: str, test: str, agrees: object, basis: str = DIRECTION
) -> Comparison:
    """Compare a statement, where ``test`` says in words what must hold."""
    return Comparison(quantity, expected, measured, test, bool(agrees), basis)
