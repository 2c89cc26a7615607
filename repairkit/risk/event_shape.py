"""The proposal for a rare event: a first guess, and a fit by the cross-entropy method."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice import fixed_cloud
from repairkit.risk.proposal import Proposal, squared_lengths
from repairkit.risk.ray_search import Event
from repairkit.risk.scouting import log_losses
from repairkit.validation import Array

_CLOUD = 509
_ELITE = 24
_MOST_PASSES, _PATIENCE = 60, 3
#: How much wider than the event the cloud is, and the fitted proposal, which has long tails too.
_SPREAD, _FINAL_SPREAD = 1.4, 1.15


def flat_proposal(event: Event) -> Proposal:
    """Return the proposal that is right if the event lies past a plane that faces the origin."""
    direction = event.point / (event.radius + 1e-300)
    # Past a plane at distance r, the mass lies within a few times 1/r of it.
    depth = 2.8 / max(event.radius, 2.8)
    axes = _frame(direction)
    axes[:, 0] *= depth
    is_wide = np.arange(len(direction)) == 0
    centre = event.point + direction * (0.5 * depth)
    return Proposal(centre, axes, math.log(depth), is_wide, event.rows, event.log_density)


def _frame(direction: Array) -> Array:
    """Return an orthogonal matrix whose first column is ``direction`` (a Householder map)."""
    sign = math.copysign(1.0, direction[0])
    mirror = direction * sign
    mirror[0] += 1
    frame: Array = sign * (mirror[:, None] * (mirror / mirror[0]) - np.eye(len(direction)))
    return frame


@cache
def _cloud(n_axes: int) -> tuple[Array, Array]:
    normals = fixed_cloud(_CLOUD, n_axes)
    return normals, -0.5 * squared_lengths(normals)


@cache
def _cloud_and_scouts(n_axes: int, octaves: int) -> Array:
    """Return the cloud, and then ever wider points that look for a likelier part of the event.

    Moving y along a plane can gain y²/2 of log density, so the depth grows as the square.
    """
    cloud = _cloud(n_axes)[0]
    widths = 2 ** np.linspace(1, octaves, _CLOUD * (octaves > 0))
    scouts = cloud[:, : len(widths)] * widths
    scouts[0] *= widths / 2
    return np.concatenate([cloud, scouts], axis=1)


def fit_proposals(integrand: Integrand, event: Event) -> list[Proposal]:
    """Return proposals that have the place and shape of the event, for each figure it serves."""
    *others, last = event.rows
    fitted = _fit(integrand, event, last)
    if others and math.dist(fitted.centre, event.point) > 2:
        # The figures met at one point of a ray, but that need not be the likeliest for all.
        return [
            *fit_proposals(integrand, replace(event, rows=others)),
            replace(fitted, rows=[last]),
        ]
    return [fitted]


@np.errstate(all="ignore")
def _fit(integrand: Integrand, event: Event, row: int) -> Proposal:
    n_axes = integrand.n_axes
    centre, axes, log_scale = event.point, flat_proposal(event).axes * _SPREAD, event.log_density
    squared_radius = event.radius**2
    cloud, log_proposal = _cloud(n_axes)
    normals = _cloud_and_scouts(n_axes, int(math.log2(max(event.radius / 5, 1))))
    inside, record, stalls = centre, -math.inf, 0
    for _ in range(_MOST_PASSES):
        points = axes @ normals + centre[:, None]
        losses, log_density = integrand(points)
        scores = log_losses(losses[row]) + log_density
        top = int(scores.argmax())
        if np.count_nonzero(scores > -np.inf) < _ELITE / 4:
            # The event is a thin one, and a smaller cloud around a point of it will meet it.
            centre, axes, normals = inside, axes / 8, cloud
            continue
        inside, log_scale = points[:, top], float(log_density[top])
        stalls = 0 if scores[top] > record + 0.3 else stalls + 1
        record = max(record, scores[top])
        if top >= _CLOUD and scores[top] > scores[:_CLOUD].max() + 1:
            log_weights = scores
        else:
            normals, log_weights = cloud, scores[:_CLOUD] - log_proposal
        # Capped weights pick an elite while the fit is poor, and are nearly exact once it is good.
        ranked = np.sort(log_weights)
        cap = ranked[max(-_ELITE, int(ranked.searchsorted(-np.inf, side="right")) - len(ranked))]
        weights = np.exp(np.minimum(log_weights - cap, 0.0))
        total = float(weights.sum())
        mean = normals @ weights / total
        deviations = normals - mean[:, None]
        covariance = (deviations * weights) @ deviations.T / total
        is_settled = ranked[-1] - cap < 2 + 1e-14 * squared_radius and total >= _ELITE
        # A loss with a long tail never gives even weights, but the climb to its peak does end.
        is_settled |= stalls >= _PATIENCE and ranked[-1] - cap < 8
        # An event as wide as the cloud may be wider still.
        is_settled &= covariance.diagonal().max() < 0.95
        if not is_settled:
            # Stretch along the step just taken, lest the cloud shrink before it arrives.
            covariance += 0.5 * mean[:, None] * mean
        covariance.flat[:: n_axes + 1] += 1 / total**2 + 1e-6 * covariance.diagonal()
        centre = centre + axes @ mean
        axes = axes @ (np.linalg.cholesky(covariance) * _SPREAD)
        if is_settled:
            break
        normals = cloud
    axes *= _FINAL_SPREAD / _SPREAD
    log_volume = float(np.linalg.slogdet(axes)[1])
    return Proposal(centre, axes, log_volume, np.full(n_axes, True), event.rows, log_scale, True)
