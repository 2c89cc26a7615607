"""Sets of states that are hard to tell apart, on which a least favourable prior may live.

The constants are choices, not derived. They affect only how tight the bound is, which
benchmarks/minimax.py measures.
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import optimize

from repairkit.minimax.state_space import State, StateSpace
from repairkit.validation import Array

#: Lengths of paths, in standard errors.
_LENGTHS = (0, 2, 4, 8, 16, 32, 64)
#: Multiples of √η and of se(M), at which the sign of h is hardest to leave in doubt.
_ALLOWANCE_MULTIPLES = (1.04, 1.1, 1.2, 1.3, 1.45, 1.7)
_ERROR_MULTIPLES = (0.8, 1.1, 1.5, 2.2, 3.0)
#: States for each standard error of a path's length, up to a length of 7 and beyond it.
_SHORT_DENSITY, _LONG_DENSITY = 2, 1.2


def candidate_paths(space: StateSpace, eta: float) -> Iterator[Array]:
    """Yield paths that end at the edge |h| = R, and short ones where the sign is in doubt."""
    # Where b is clipped it lies farthest from θ, so a generous allowance binds only in this corner.
    yield space.highest[None]
    mean_se = space.mean_se(space.tau_max + space.contamination)
    tops = [math.sqrt(eta) * at for at in _ALLOWANCE_MULTIPLES]
    tops += [mean_se * at for at in _ERROR_MULTIPLES]
    shapes = [*product([space.h_max], _LENGTHS)]
    shapes += product((top for top in tops if 0 < top < space.h_max), (0, 4))
    ends = [(top, _low_end(space, top, length)) for top, length in shapes]
    # Contamination hides this much of h² altogether.
    ends += [(top, math.sqrt(max(top**2 - space.contamination, 0.0))) for top, _ in shapes]
    for top, low in dict.fromkeys(ends):
        length = _length(space, top, low)
        if length <= 2 * _LENGTHS[-1]:
            density = _SHORT_DENSITY if length < 7 else _LONG_DENSITY
            yield _path(space, top, low, math.ceil(length * density) + 1)


def _path(space: StateSpace, top: float, low: float, count: int) -> Array:
    """Return states from h = low to top, along which the data change as little as they can.

    As h² rises, ζ falls to keep V as it was. Once ζ is 0, τ falls to take up part of the rise. c
    rises with h, so that a change in θ is shared between the two.
    """
    h = np.linspace(top, low, count)
    span = top**2 - low**2
    progress = (h * h - low**2) / (span or 1)
    hidden = min(span, space.contamination)
    tau_noise = space.tau_max**2 / (space.m - 1)
    variance = space.tau_max + top**2 + space.contamination - hidden
    tau_share = tau_noise / (tau_noise + variance**2 / space.dof)
    fall = min(tau_share * (span - hidden), space.tau_max - space.tau_min)
    # These slopes of c minimise the information per unit of θ, along the path and across signs.
    coef_noise = space.tau_max / space.m
    gap_se = space.gap_se(State(0.0, top, space.tau_max, space.contamination))
    slope = coef_noise * ((top + low) * (1 - hidden / (span or 1)) / gap_se) ** 2
    middle = (top + low) / 2
    across = coef_noise * space.k / (variance + coef_noise * space.k)
    c = slope * (h - middle) - across * middle
    zeta = space.contamination - hidden * progress
    return space.clip(np.column_stack([c, h, space.tau_max - fall * progress, zeta]))


def _length(space: StateSpace, top: float, low: float) -> float:
    """Return roughly how many standard errors lie between the two ends of a path."""
    c, h, tau, zeta = np.diff(_path(space, top, low, 2), axis=0)[0]
    variance = space.tau_max + top**2 + space.contamination
    means = space.m * c**2 / space.tau_max + space.k * (c + h) ** 2 / variance
    change = tau + zeta + low**2 - top**2
    variances = space.m * (tau / space.tau_max) ** 2 + space.dof * (change / variance) ** 2
    return math.sqrt(means + variances / 2)


def _low_end(space: StateSpace, top: float, length: float) -> float:
    if not length:
        return top
    if _length(space, top, 0.0) <= length:
        return 0.0

    def surplus(log_share: float) -> float:
        return _length(space, top, -top * math.expm1(log_share)) - length

    return -top * math.expm1(optimize.brentq(surplus, -80.0, 0.0, xtol=1e-3))
