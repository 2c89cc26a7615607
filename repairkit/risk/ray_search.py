"""Find rare events by walking out from the typical data set along rays.

A rare event shows as a cliff: a figure's loss leaps from one radius to the next. Each cliff that
could matter is narrowed down along its ray, and those that belong to one event are merged.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from repairkit.risk.integrand import Integrand
from repairkit.risk.trial import ASSESSMENT, WRONG_SIGN
from repairkit.validation import Array

RADII = np.array(
    [1, 1.7, 2.4, 3, 3.6, 4.3, 5.2, 6.3, 8, 10, 13, 17, 22, 29, 39, 60]
    + [100 * 2.5**step for step in range(6)]
    + [10**power for power in (5, 7, 10, 13)]
)
#: Nearer than this, the main lattice sees an event often enough.
_NEAREST = 3
#: A cliff multiplies the loss by at least e³, which no polynomial does between two radii.
_LEAP = 3.0
#: Any figure but the logarithm of the wrong-sign MSE underflows below this.
_UNDERFLOW = -740.0
_POINTS_PER_PASS = 256
_MOST_PASSES = 12
_MOST_EVENTS = 8


@dataclass(eq=False)
class Event:
    """The likeliest point that the rays found in a rare event, and the figures that feel it."""

    point: Array
    radius: float
    rows: list[int]


@cache
def _directions(n_axes: int) -> Array:
    """Return unit columns: the axes, their diagonals, and more among the leading axes."""
    unit = np.eye(n_axes)
    halves = [*unit]
    for one, other in itertools.combinations(unit, 2):
        halves += [one + other, one - other]
    for sign in (1, -1) if n_axes > 1 else ():
        halves += [2.4 * unit[0] + sign * unit[1], unit[0] + 2.4 * sign * unit[1]]
        for third in unit[2:3]:
            halves += [unit[0] + sign * unit[1] + third, unit[0] + sign * unit[1] - third]
    directions = np.array(halves) / np.linalg.norm(halves, axis=1, keepdims=True)
    return np.concatenate([directions, -directions]).T


@cache
def _scout_points(n_axes: int, reach: int) -> Array:
    return (RADII[:reach, None] * _directions(n_axes)[:, None, :]).reshape(n_axes, -1)


def log_losses(losses: Array) -> Array:
    """Return log|loss|, and −inf wherever the loss is not a finite number."""
    logs = np.log(np.abs(losses))
    np.copyto(logs, -np.inf, where=~(logs < np.inf))
    return logs


def find_events(integrand: Integrand, rtol: float, farthest: float) -> list[Event]:
    """Return the rare events, out to a radius of ``farthest``, that could move a figure."""
    directions = _directions(integrand.n_axes)
    reach = int(RADII.searchsorted(farthest, side="right"))
    losses, log_density = integrand(_scout_points(integrand.n_axes, reach))
    log_loss = log_losses(losses).reshape(len(losses), reach, -1)
    log_density = log_density.reshape(reach, -1)
    best = (log_loss + log_density).max(axis=(1, 2))
    margin = np.full(len(best), 4.0)
    margin[: ASSESSMENT + 1] = 2 - math.log(rtol)
    floor = np.maximum(best - margin, _UNDERFLOW)
    floor[WRONG_SIGN] = best[WRONG_SIGN] - margin[WRONG_SIGN]

    # The cliff may stand just past the inner radius, so the outer loss gets the inner density.
    outer, inner = log_loss[:, _NEAREST + 1 :], log_loss[:, _NEAREST:-1]
    is_cliff = outer > np.maximum(inner, best[:, None, None] + 1) + _LEAP
    is_cliff &= outer + log_density[_NEAREST:-1] > floor[:, None, None]
    rows, steps, rays = np.unravel_index(np.flatnonzero(is_cliff), is_cliff.shape)
    if not len(rows):
        return []
    steps += _NEAREST
    low, width = RADII[steps], RADII[steps + 1] - RADII[steps]

    for _ in range(_MOST_PASSES):
        count = max(8, _POINTS_PER_PASS // len(rows))
        width = width / count
        radii = low[:, None] + width[:, None] * np.arange(1, count + 1)
        points = directions[:, rays, None] * radii
        losses, log_density = integrand(points.reshape(len(points), -1))
        each = np.arange(len(rows))
        scores = log_losses(losses.reshape(len(losses), *radii.shape)[rows, each])
        scores += log_density.reshape(radii.shape)
        peaks = scores.argmax(axis=1)
        score, radius = scores[each, peaks], radii[each, peaks]
        np.maximum.at(floor, rows, score - margin[rows])
        doubt = 2 * radius * width
        alive = score + doubt >= floor[rows]
        rows, rays, score, radius, width, doubt = (
            values[alive] for values in (rows, rays, score, radius, width, doubt)
        )
        if not (doubt > 1.5 + 1e-14 * radius**2).any():
            break
        low, width = radius - width, 2 * width
    return _merge(rows, directions[:, rays], radius, score)


def _merge(rows: Array, directions: Array, radii: Array, scores: Array) -> list[Event]:
    """Keep the best point of each event. Whatever lies behind its tangent plane is part of it."""
    events: list[Event] = []
    points = (directions * radii).T
    depths, radius = (points @ directions).tolist(), radii.tolist()
    kept: dict[int, list[int]] = {}
    leaders: list[int] = []
    for index in np.lexsort((-scores, rows)).tolist():
        row, depth = int(rows[index]), depths[index]
        siblings = kept.setdefault(row, [])
        if any(depth[other] > 0.8 * radius[other] for other in siblings):
            continue
        siblings.append(index)
        for other, event in zip(leaders, events, strict=True):
            if depth[other] > 0.999 * radius[index] and abs(radius[index] - event.radius) < 0.5:
                event.rows.append(row)
                break
        else:
            leaders.append(index)
            events.append(Event(points[index], radius[index], [row]))
    return events
