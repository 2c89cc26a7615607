"""Slide a point of a rare event towards typical data, along one or two axes at a time.

Rays meet an event that has corners far from its likeliest point, because a ray must move every one
of its coordinates. One pass of this undoes most of that, where a fit would take a dozen.
"""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np

from repairkit.risk.integrand import Integrand
from repairkit.risk.ray_search import Event
from repairkit.risk.survey import Survey, log_losses
from repairkit.validation import Array

#: A coordinate within this many standard deviations of 0 has too little to give.
_FAR = 3.0
#: What a coordinate is multiplied by. The steps are finest near 0, and skip it to avoid ties.
_FACTORS = np.linspace(0.02, 1, 48) ** 2


@cache
def _shrinkages(far: tuple[int, ...], n_axes: int) -> Array:
    """Return columns of factors, which shrink each proper subset of the far axes in turn."""
    subsets = [at for size in range(1, len(far)) for at in itertools.combinations(far, size)]
    factors = np.ones((n_axes, len(subsets), len(_FACTORS)))
    for index, axes in enumerate(subsets):
        factors[axes, index] = _FACTORS
    return factors.reshape(n_axes, -1)


@np.errstate(all="ignore")
def slide(integrand: Integrand, found: Survey, event: Event) -> Event:
    """Return the event at the likeliest point that shrinking finds for all of its figures."""
    far = tuple(np.flatnonzero(np.abs(event.point) > _FAR).tolist())
    if len(far) < 2:
        return event
    points = event.point[:, None] * _shrinkages(far, len(event.point))
    losses, log_density = integrand(points)
    log_loss = log_losses(losses[event.rows])
    # The last factor is 1, which leaves the point where it was.
    log_loss[log_loss < found.edge_of_event(event.rows, log_loss[:, -1])[:, None]] = -np.inf
    scores = log_loss.mean(axis=0) + log_density
    best = scores.argmax()
    if not scores[best] > -np.inf:
        return event
    return replace(event, point=points[:, best], log_density=float(log_density[best]))
