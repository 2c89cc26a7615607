"""Fit a proposal to a rare event, by the cross-entropy method."""

import math
from functools import cache

import numpy as np

from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice import lattice_points
from repairkit.risk.proposal import Proposal, logistic
from repairkit.risk.ray_search import Event, log_losses
from repairkit.validation import Array

_CLOUD = 251
_ELITE = 20
_MOST_PASSES = 40
#: The logistic scale per standard deviation of the event. 0.55 would match its variance.
_SPREAD = 0.7


@cache
def _cloud(n_axes: int) -> tuple[Array, Array]:
    offsets = (np.arange(n_axes)[:, None] * 0.618 + 0.5 / _CLOUD) % 1
    points, density = logistic((lattice_points(_CLOUD, n_axes) + offsets) % 1)
    return points, np.log(density)


@cache
def _probes(n_axes: int, octaves: int) -> tuple[Array, Array]:
    """Return a cloud in the event's frame, and then ever wider ones that look for a better place.

    Moving y along a flat boundary can gain y²/2 of log density, so the depth grows as the square.
    """
    cloud, log_density = _cloud(n_axes)
    wide = np.linspace(1, octaves, _CLOUD // 2 * (octaves > 0))
    scouts = cloud[:, : len(wide)] * 2**wide
    scouts[0] *= 2**wide / 4
    return np.concatenate([cloud, scouts], axis=1), log_density


def _frame(direction: Array) -> Array:
    """Return an orthogonal matrix whose first column is ``direction`` (a Householder map)."""
    sign = math.copysign(1.0, direction[0])
    mirror = direction * sign
    mirror[0] += 1
    frame: Array = sign * (mirror[:, None] * (mirror / mirror[0]) - np.eye(len(direction)))
    return frame


def fit_proposal(integrand: Integrand, event: Event) -> Proposal:
    """Return a proposal that is centred on the event's likeliest part and has its shape."""
    n_axes, radius, row = integrand.n_axes, event.radius, event.rows[0]
    direction = event.point / radius
    # Past a flat boundary at distance r, the mass lies within about 1/r of it.
    axes = _frame(direction) * _SPREAD
    axes[:, 0] *= 1.5 / radius
    centre = event.point + direction / radius
    standard, log_proposal = _probes(n_axes, int(math.log2(radius / 2)) if radius > 8 else 0)
    for _ in range(_MOST_PASSES):
        losses, log_density = integrand(axes @ standard + centre[:, None])
        scores = log_losses(losses[row]) + log_density
        top = int(scores.argmax())
        if scores[top] == -np.inf:
            axes = axes / 4
            continue
        log_scale = float(log_density[top])
        if top >= _CLOUD and scores[top] > scores[:_CLOUD].max() + 1:
            log_weights = scores
        else:
            standard, log_weights = standard[:, :_CLOUD], scores[:_CLOUD] - log_proposal
        # Clipped weights are an elite while the fit is poor, and importance weights once it is good.
        ranked = np.sort(log_weights)
        cap = ranked[max(-_ELITE, ranked.searchsorted(-np.inf, side="right") - len(ranked))]
        weights = np.exp(np.minimum(log_weights - cap, 0.0))
        total = float(weights.sum())
        mean = standard @ weights / total
        deviations = standard - mean[:, None]
        covariance = (deviations * weights) @ deviations.T / total
        is_settled = ranked[-1] - cap < 2 + 1e-14 * radius**2 and total >= _ELITE
        if not is_settled:
            # Stretch along the step just taken, so that the cloud does not shrink before it arrives.
            covariance += 0.5 * mean[:, None] * mean
        covariance.flat[:: n_axes + 1] += 1 / total**2 + 1e-6 * covariance.diagonal()
        centre = centre + axes @ mean
        axes = axes @ (np.linalg.cholesky(covariance) * _SPREAD)
        if is_settled:
            break
        standard = _cloud(n_axes)[0]
    return Proposal(centre, axes, event.rows, log_scale)
