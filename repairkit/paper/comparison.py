"""A published result beside ours, and the tolerances, which follow from the paper's noise."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

#: The paper's figures carry Monte Carlo noise of 1 to 2%. This is twice the larger.
NOISE = 0.04
#: The number of draws that the paper seems to use.
PAPER_DRAWS = 20_000

FIGURE, DIRECTION = "figure", "direction"
STATED, INFERRED, OUR_GRID = "stated", "inferred", "our grid"


@dataclass(frozen=True)
class Comparison:
    """One line of the report.

    Attributes
    ----------
    quantity, expected, measured, tolerance : str
        What is compared, the paper's result, ours, and what counts as agreement.
    agrees : bool
        Whether ours is within the tolerance.
    kind : {"figure", "direction"}
        Whether a number must match, or only a statement such as "lower" must hold.
    basis : {"stated", "inferred", "our grid"}
        Whether the paper states the setting, we inferred part of it, or we chose our own.
    """

    quantity: str
    expected: str
    measured: str
    tolerance: str
    agrees: bool
    kind: str
    basis: str


def within(quantity: str, expected: str, value: float, margin: float, basis: str) -> Comparison:
    """Compare a figure to an absolute margin."""
    agrees = bool(abs(value - float(expected)) <= margin)
    return Comparison(quantity, expected, f"{value:.5g}", f"± {margin:.2g}", agrees, FIGURE, basis)


def relative(quantity: str, expected: str, value: float, basis: str = STATED) -> Comparison:
    """Compare a Monte Carlo mean."""
    agrees = bool(abs(value / float(expected) - 1) <= NOISE)
    return Comparison(quantity, expected, f"{value:.4g}", f"± {NOISE:.0%}", agrees, FIGURE, basis)


def logarithm(
    quantity: str, expected: str, value: float, basis: str, divisor: float = 1
) -> Comparison:
    """Compare the log of a mean, over ``divisor``. The paper's rounding widens the margin."""
    rounding = 0.5 * 10 ** int(Decimal(expected).as_tuple().exponent)
    return within(quantity, expected, value, NOISE / divisor + rounding, basis)


def probability(quantity: str, expected: str, value: float, basis: str = STATED) -> Comparison:
    """Compare a share of the paper's draws, to three binomial standard errors."""
    share = float(expected)
    margin = 3 * math.sqrt(share * (1 - share) / PAPER_DRAWS)
    return within(quantity, expected, value, margin, basis)


def direction(
    quantity: str, expected: str, measured: str, test: str, holds: object, basis: str = OUR_GRID
) -> Comparison:
    """Compare a statement, where ``test`` says in words what must hold. No number is matched."""
    return Comparison(quantity, expected, measured, test, bool(holds), DIRECTION, basis)


def at_most_one(quantity: str, ratio: float) -> Comparison:
    """Compare a ratio that a guarantee holds to 1."""
    return direction(quantity, "at most 1", f"{ratio:.3g}", "at most 1", ratio <= 1)


def stays_level(quantity: str, values: Collection[float]) -> Comparison:
    """Compare a rate, given the risks divided by it at several budgets."""
    least, largest = np.min(np.asarray(values)), np.max(np.asarray(values))
    found, test = f"{least:.1f} to {largest:.1f}", "varies by under a factor of 2"
    return direction(quantity, "of order 1", found, test, largest < 2 * least)


def tally(lines: Iterable[Mapping[str, Any]]) -> str:
    """Return how many figures match and how many directions hold. The two are never added up."""
    outcomes: dict[str, list[bool]] = {FIGURE: [], DIRECTION: []}
    for line in lines:
        outcomes[line["kind"]].append(line["agrees"])
    counts = zip(outcomes.values(), ("figures match", "directions hold"), strict=True)
    return ", ".join(f"{sum(each)} of {len(each)} {words}" for each, words in counts if each)
