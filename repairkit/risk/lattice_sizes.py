"""How many points each proposal gets, and how wide the main one is.

The constants here are judgements. `benchmarks.risk` shows their cost, and `benchmarks.error_bars`
whether the right axes are widened.
"""

import math

import numpy as np
from numpy.typing import NDArray

from repairkit.risk.integrand import Integrand
from repairkit.risk.mixture_component import RATE, Component
from repairkit.risk.proposal import REPLICATES
from repairkit.risk.result import standard_error
from repairkit.risk.sampling import LEAST_DRAWS_PER_RTOL
from repairkit.risk.survey import Survey
from repairkit.risk.tally import Tally

SMALLEST, _LARGEST = 8, 2**18
#: The main proposal's scale and first size, for one, two, three and more widened axes.
_FIRST_DESIGNS = ((2.0, 256), (2.0, 256), (1.8, 512), (1.7, 1024))
#: From this rtol on, half of a first size is usually enough.
_LOOSE = 5e-3
#: An axis is widened if redrawing it changes the losses by this multiple of rtol, or by half.
_FELT = 50
#: It is also widened for a point of the survey within 5.3 standard deviations that holds at least
#: rtol/20 of a figure, if that is e^1.5 times what the point's place on the axis would explain.
_NEAR_LOG_DENSITY, _LEAST_SHARE, _UNEXPLAINED = -14.0, 0.05, 1.5
#: A logarithm is refined to this multiple of rtol, but only with small lattices.
TAIL_TOLERANCE, _LARGEST_FOR_TAIL = 30, 1024
#: The limits on a new lattice's precision, as a multiple of what its component has. A smaller step
#: wastes a round, and a larger one trusts eight replicates too far.
_LEAST_GROWTH, _MOST_GROWTH = 0.7, 40


def first_design(integrand: Integrand, found: Survey, rtol: float) -> tuple[tuple[float, ...], int]:
    """Return the main proposal's scales and its first size.

    Widening an axis makes a smooth integrand periodic, so a lattice converges very fast along it,
    but it costs a dimension. An axis that the losses hardly feel is better left as it is.
    """
    is_unfelt = found.sensitivity < min(_FELT * rtol, 0.5)
    is_wide = [True, *(~is_unfelt | _leads_to_an_event(found, rtol))[1:].tolist()]
    scale, size = _FIRST_DESIGNS[min(sum(is_wide), len(_FIRST_DESIGNS)) - 1]
    size = first_size(size, rtol)
    if any(found.best[row] == -math.inf for row in integrand.precise):
        # An MSE of 0 has no error bar to go by, so it gets as long a look as plain sampling gives.
        size = max(size, usual_size(min(LEAST_DRAWS_PER_RTOL / (rtol * REPLICATES), 4096)))
    return tuple(scale if wide else 1.0 for wide in is_wide), size


def _leads_to_an_event(found: Survey, rtol: float) -> NDArray[np.bool_]:
    """Return whether a loss rises a few standard deviations along each axis.

    Such an event is too rare for the test of sensitivity, and too near for a proposal of its own.
    """
    near = np.flatnonzero(found.log_density > _NEAR_LOG_DENSITY)
    log_shares = (found.scores[:, near] - np.maximum(found.best, -1e300)[:, None]).max(axis=0)
    matters = log_shares > math.log(_LEAST_SHARE * rtol)
    unexplained = log_shares[matters] + 0.5 * found.points[:, near[matters]] ** 2
    return np.asarray((unexplained > _UNEXPLAINED).any(axis=1))


def first_size(size: int, rtol: float) -> int:
    """Return a first size that was chosen for the default ``rtol``, or half for a loose one."""
    return size // 2 if rtol >= _LOOSE else size


def event_size(is_tail: bool, rtol: float) -> int:
    """Return the first size for a rare event. Past a flat boundary its error is about 1/size."""
    return (
        usual_size(min(max(0.5 / rtol, 64), _LARGEST_FOR_TAIL))
        if is_tail
        else first_size(128, rtol)
    )


def usual_size(size: float) -> int:
    """Round up to a power of √2, so that few lattices are ever built."""
    return min(round(2 ** (math.ceil(2 * math.log2(max(size, SMALLEST)) - 0.1) / 2)), _LARGEST)


def affordable(sizes: list[int], draws: int) -> list[int]:
    """Return the sizes, halved until they fit in ``draws``, or none if that leaves too little."""
    while sum(sizes) * REPLICATES > draws:
        if max(sizes) <= SMALLEST:
            return []
        sizes = [size and max(size // 2, SMALLEST) for size in sizes]
    return sizes if any(sizes) else []


def next_sizes(
    components: list[Component], tally: Tally, rtol: float
) -> tuple[list[int], dict[int, float]]:
    """Return the lattice that each component needs next, and each MSE's error over its target."""
    integrand = components[0].integrand
    sizes, excesses = [0] * len(components), {}
    for row in integrand.precise + integrand.tails:
        is_mse = row in integrand.precise
        allowed = max(abs(tally.means[row]) * rtol * (1 if is_mse else TAIL_TOLERANCE), 1e-300)
        excess, largest = tally.errors[row] / allowed, _LARGEST if is_mse else _LARGEST_FOR_TAIL
        if is_mse:
            excesses[row] = excess
        if not excess > 1:
            continue
        variances = (standard_error(tally.parts[:, row] / allowed) ** 2).tolist()
        variances = [each * excess**2 / sum(variances) for each in variances]
        # The components that matter split the allowed variance equally, with a tenth to spare.
        sharers = 1.1 * sum(each > 0.3 / len(components) for each in variances)
        for index, component in enumerate(components):
            factor = variances[index] * sharers
            if factor > 1 and (is_mse or component.size < largest):
                growth = min(max(factor - 1, _LEAST_GROWTH), _MOST_GROWTH)
                size = usual_size(component.size * growth ** (1 / RATE))
                sizes[index] = max(sizes[index], min(size, largest))
    return sizes, excesses
