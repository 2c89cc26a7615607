"""The proposal for a rare event: a first guess, and a fit by the cross-entropy method."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice import fixed_cloud
from repairkit.risk.proposal import Proposal, squared_lengths
from repairkit.risk.ray_search import SAME_PLACE, THOROUGH, Event, find_events
from repairkit.risk.sliding import slide
from repairkit.risk.survey import Survey, log_losses
from repairkit.validation import Array

# The constants below are judgements. `benchmarks.error_bars` checks them against quadrature.
#: Points in a pass, and how many of the best set the next: the usual 5% of the method.
_CLOUD, _ELITE = 509, 24
#: A fit ends after so many passes, or so many in a row that raise the best score under `_PROGRESS`.
_MOST_PASSES, _PATIENCE, _PROGRESS = 60, 3, 0.3
#: The elite's log weights must span less than this, or the second figure once progress has ended.
_EVEN, _EVEN_ENOUGH = 2, 8
#: If a fit gains this much log density, the rays were a poor guide to that figure's events.
_SURPRISE = 8.0
#: Past a plane at distance r the density falls as exp(−r·depth), so 94% lies within this over r.
_DEPTH = 2.8
#: How much wider than the event the cloud is, and the fitted proposal, which has long tails too.
_SPREAD, _FINAL_SPREAD = 1.4, 1.15


def flat_proposal(event: Event) -> Proposal:
    """Return the proposal that is right if the event lies past a plane that faces the origin."""
    radius = math.hypot(*event.point)
    direction, depth = event.point / (radius + 1e-300), _DEPTH / max(radius, _DEPTH)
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
def _cloud_and_scouts(n_axes: int, octaves: int) -> Array:
    """Return the cloud, and then ever wider points that look for a likelier part of the event.

    A step of y along the event's boundary can gain y²/2 of log density, so the scouts' spread
    across the boundary grows as the square of their spread along it.
    """
    # Its first point is the centre, which shows how large the event's losses are.
    cloud = fixed_cloud(_CLOUD, n_axes) * (np.arange(_CLOUD) > 0)
    widths = 2 ** np.linspace(1, octaves, _CLOUD * (octaves > 0))
    scouts = cloud[:, : len(widths)] * widths
    scouts[0] *= widths / 2
    return np.concatenate([cloud, scouts], axis=1)


def fit_events(
    integrand: Integrand, found: Survey, unfitted: list[Event], known: list[Event], rtol: float
) -> list[Proposal]:
    """Fit proposals to some events. If one proves far likelier, search harder for its like."""
    fitted: list[Proposal] = []
    starts: list[Event] = []

    def fit_if_new(event: Event) -> list[Proposal]:
        start = _unserved(slide(integrand, found, event), starts)
        starts.append(start)
        return _fit_event(integrand, found, start) if start.rows else []

    surprising = set()
    for event in unfitted:
        for proposal in fit_if_new(event):
            fitted.append(proposal)
            if proposal.log_scale > event.log_density + _SURPRISE:
                surprising.update(proposal.rows)
    for event in find_events(integrand, found, rtol, THOROUGH) if surprising else ():
        if rows := surprising.intersection(_unserved(event, unfitted + known).rows):
            fitted += fit_if_new(replace(event, rows=sorted(rows)))
    return fitted


def _unserved(event: Event, others: list[Event]) -> Event:
    """Return the event without the figures that others serve at the same place."""
    same = [at for at in others if math.dist(at.point, event.point) < SAME_PLACE]
    return replace(
        event, rows=[row for row in event.rows if all(row not in at.rows for at in same)]
    )


def _fit_event(integrand: Integrand, found: Survey, event: Event) -> list[Proposal]:
    """Return proposals that have the place and shape of the event, for each figure it serves."""
    *others, last = event.rows
    fitted = _fit(integrand, found, event, last)
    if others and math.dist(fitted.centre, event.point) > 2:
        # The fit moved far for one figure, and the others' likeliest points may lie elsewhere.
        rest = _fit_event(integrand, found, replace(event, rows=others))
        return [*rest, replace(fitted, rows=[last])]
    return [fitted]


@np.errstate(all="ignore")
def _fit(integrand: Integrand, found: Survey, event: Event, row: int) -> Proposal:
    n_axes, radius = integrand.n_axes, math.hypot(*event.point)
    centre, axes, log_scale = event.point, flat_proposal(event).axes * _SPREAD, event.log_density
    normals = _cloud_and_scouts(n_axes, int(math.log2(max(radius / 5, 1))))
    cloud = normals[:, :_CLOUD]
    log_proposal = -0.5 * squared_lengths(cloud)
    inside, record, stalls = centre, -math.inf, 0
    for done in range(_MOST_PASSES):
        points = axes @ normals + centre[:, None]
        losses, log_density = integrand(points)
        log_loss = log_losses(losses[row])
        if not done:
            edge = found.edge_of_event(row, log_loss[0])
        scores = np.where(log_loss < edge, -np.inf, log_loss) + log_density
        top = int(scores.argmax())
        if np.count_nonzero(scores > -np.inf) < _ELITE / 4:
            # The event is a thin one, and a smaller cloud around a point of it will meet it.
            centre, axes, normals = inside, axes / 8, cloud
            continue
        inside, log_scale = points[:, top], float(log_density[top])
        stalls = 0 if scores[top] > record + _PROGRESS else stalls + 1
        record = max(record, scores[top])
        if top >= _CLOUD and scores[top] > scores[:_CLOUD].max() + 1:
            log_weights = scores
        else:
            normals, log_weights = cloud, scores[:_CLOUD] - log_proposal
        # Weights are capped at the last of the elite's. While the fit is poor that selects the
        # elite, and once it is good it changes them little.
        ranked = np.sort(log_weights)
        cap = ranked[max(-_ELITE, int(ranked.searchsorted(-np.inf, side="right")) - len(ranked))]
        weights = np.exp(np.minimum(log_weights - cap, 0.0))
        total = float(weights.sum())
        mean = normals @ weights / total
        deviations = normals - mean[:, None]
        covariance = (deviations * weights) @ deviations.T / total
        is_settled = ranked[-1] - cap < _EVEN + 1e-14 * radius**2 and total >= _ELITE
        # A loss with a long tail never gives even weights, but the climb to its peak does end.
        is_settled |= stalls >= _PATIENCE and ranked[-1] - cap < _EVEN_ENOUGH
        # An event that fills the cloud may reach beyond it.
        is_settled &= covariance.diagonal().max() < 0.95
        if not is_settled:
            # Stretch along the step just taken, so that the cloud does not shrink on its way.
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
