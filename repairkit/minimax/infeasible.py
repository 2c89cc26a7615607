"""The refusal of an allowance that cannot be kept."""

from decimal import ROUND_CEILING, Context

from repairkit.minimax.state_space import StateSpace
from repairkit.minimax.worst_risk import MARGIN


class InfeasibleError(ValueError):
    """No rule that was tried keeps the allowance.

    Attributes
    ----------
    least_eta : float
        The least allowance that one of them does keep.
    """

    least_eta: float


def infeasible(finding: str, eta: float, space: StateSpace, kept: float) -> InfeasibleError:
    """Return the error, given the least allowance that was ``kept``."""
    rounding = Context(prec=3, rounding=ROUND_CEILING)
    least = float(rounding.create_decimal_from_float(kept * (1 + MARGIN)))
    error = InfeasibleError(
        f"{finding} at eta={eta:g} with m={space.m}, n={space.n} and k={space.k}. "
        f"The least feasible eta is {least:g}."
    )
    error.least_eta = least
    return error
