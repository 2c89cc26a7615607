"""Find rare events by walking out from the typical data set along rays.

A rare event shows as a cliff: a figure's loss leaps from one radius to the next. Each cliff that
could matter is narrowed down along its ray, and those that belong to one event are merged.
"""

import math
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from repairkit.risk.integrand import Integrand
from repairkit.risk.survey import LEAP, Survey, directions, log_losses
from repairkit.validation import Array

#: Slacks for `find_events`. Rays miss a flat boundary by up to 15°, and sin²(15°) is 0.07. They
#: usually miss a corner by under 50°, and at worst by about 60°, which every MSE allows for.
QUICK, THOROUGH, SAFE = 0.07, 0.6, 0.75
#: A point is behind a peak past this share of its radius. It is under 1 since boundaries curve.
_BEHIND = 0.8
#: Nearer than this, about 3% of a lattice of width 2 falls in an event, which is enough.
_NEAREST = 3.8
#: The logarithm of about the least float. Only a figure that is reported as a logarithm goes lower.
UNDERFLOW = -740.0
#: A figure that ``rtol`` does not govern ignores events under e⁻⁴, or 2%, of its largest.
_LOOSE_MARGIN = 4.0
#: A pass shrinks a stretch at least 4-fold, and usually 100-fold, so 12 reach rounding error.
_POINTS_PER_PASS, _MOST_PASSES = 1024, 12
#: Narrowing stops once a peak's log density is known this well. A flat proposal covers that much.
_KNOWN_TO = 1.5
#: Peaks within this many standard deviations of each other share a proposal.
SAME_PLACE = 0.5


@dataclass(eq=False)
class Event:
    """The likeliest point that was found in a rare event, and the figures that feel it."""

    point: Array
    log_density: float
    rows: list[int]


class _Peak(NamedTuple):
    """A point where one figure's loss times the density, whose log is the score, is high."""

    row: int
    score: float
    log_density: float
    radius: float
    point: list[float]

    def explains(self, other: "_Peak") -> bool:
        """Return whether ``other`` lies behind this peak's tangent plane, with no new cliff."""
        return (
            self.row == other.row
            and sum(map(operator.mul, self.point, other.point)) > _BEHIND * self.radius**2
            and other.score - other.log_density < self.score - self.log_density + 2 * LEAP
        )


@np.errstate(all="ignore")
def find_events(integrand: Integrand, found: Survey, rtol: float, slack: float) -> list[Event]:
    """Return the rare events that could move a figure.

    A ray meets an event away from its likeliest point. ``slack`` is the share of the log density
    that this may cost, in figures other than the MSEs.
    """
    best, units = found.best.tolist(), directions(integrand.n_axes)
    # How far, in log units, an event may fall below its figure and still matter.
    margin = [
        1 - math.log(rtol) if row in integrand.precise else _LOOSE_MARGIN
        for row in range(len(best))
    ]
    slacks = np.array([SAFE if row in integrand.precise else slack for row in range(len(best))])
    least = [-math.inf if row in integrand.tails else UNDERFLOW for row in range(len(best))]
    floor = np.maximum(found.best - margin, least)

    # A cliff may stand just past the inner radius, so a ray's loss gets the density from there.
    n_rays, end = units.shape[1], units.shape[1] * len(found.radii)
    log_loss = found.log_loss[:, n_rays:]
    density = np.concatenate([found.log_density[: end - n_rays], found.log_density[end:]])
    matters = log_loss + (1 - slacks[:, None]) * density > floor[:, None]
    # A loss marks a rare event only if it is much higher than is typical for its figure.
    is_rare = matters & (log_loss > (found.best + _NEAREST**2 / 2)[:, None])
    if not is_rare.any():
        return []
    end -= n_rays
    is_cliff = matters[:, :end] & (log_loss[:, :end] > found.log_loss[:, :end] + LEAP)
    is_cliff &= (is_cliff & is_rare[:, :end]).any(axis=1, keepdims=True)

    peaks = _leaders(_landmark_peaks(found, is_rare[:, end:]))
    rows, places = np.divmod(np.flatnonzero(is_cliff), end)
    steps, rays = np.divmod(places, n_rays)
    units, low, high = units[:, rays], found.radii[steps], found.radii[steps + 1]
    is_open = np.full(len(rows), True)
    for peak in peaks:
        # A cliff behind a landmark belongs to the same event, unless it begins inside the survey's
        # extra radius, where the density is e³ times higher.
        is_behind = high * (peak.point @ units) > _BEHIND * peak.radius**2
        is_no_likelier = density[places] < peak.log_density + LEAP + 0.5
        is_open &= ~((rows == peak.row) & is_behind & is_no_likelier)
    if is_open.any():
        edges = found.edge_of_event(rows, log_loss[rows, places])[is_open]
        stretches = rows[is_open], edges, units[:, is_open], low[is_open], (high - low)[is_open]
        narrowed = _narrow(integrand, floor, np.array(margin), slacks, *stretches)
        peaks = [at for at in peaks if at.score - slacks[at.row] * at.log_density > floor[at.row]]
        peaks = _leaders(peaks + narrowed)
    return _merge(peaks, best)


def _landmark_peaks(found: Survey, is_marked: NDArray[np.bool_]) -> list[_Peak]:
    rows, places = np.nonzero(is_marked)
    places += len(found.log_density) - is_marked.shape[1]
    points = found.points[:, places].T.tolist()
    columns = rows, found.scores[rows, places], found.log_density[places]
    radii = [math.hypot(*point) for point in points]
    return list(map(_Peak, *(column.tolist() for column in columns), radii, points))


def _narrow(
    integrand: Integrand,
    floor: Array,
    margin: Array,
    slacks: Array,
    rows: NDArray[np.intp],
    edges: Array,
    units: Array,
    low: Array,
    width: Array,
) -> list[_Peak]:
    """Zoom in on each stretch of ray where the score peaks, and drop the low peaks.

    It raises ``floor`` in place as it finds higher peaks.
    """
    for _ in range(_MOST_PASSES):
        count = min(max(8, _POINTS_PER_PASS // len(rows)), 256)
        width = width / count
        radii = low[:, None] + width[:, None] * np.arange(1.0, count + 1)
        losses, log_density = integrand((units[:, :, None] * radii).reshape(len(units), -1))
        each, log_density = np.arange(len(rows)), log_density.reshape(radii.shape)
        log_loss = log_losses(losses.reshape(-1, *radii.shape)[rows, each])
        scores = np.where(log_loss < edges[:, None], -np.inf, log_loss) + log_density
        peaks = np.array([scores, log_density, radii])[:, each, scores.argmax(axis=1)]
        score, _, radius = peaks
        np.maximum.at(floor, rows, score - margin[rows])
        doubt = 2 * radius * width
        alive = np.flatnonzero(score + doubt + slacks[rows] / 2 * radius * radius > floor[rows])
        rows, edges, width = rows[alive], edges[alive], width[alive]
        units, peaks = units[:, alive], peaks[:, alive]
        if not (doubt > _KNOWN_TO + 1e-14 * radius * radius)[alive].any():
            break
        low, width = peaks[2] - width, 2 * width
    return list(map(_Peak, rows.tolist(), *peaks.tolist(), (units * peaks[2]).T.tolist()))


def _leaders(peaks: list[_Peak]) -> list[_Peak]:
    """Keep the best peak of each event."""
    leaders: list[_Peak] = []
    for peak in sorted(peaks, key=lambda peak: (peak.row, -peak.score)):
        if not any(leader.explains(peak) for leader in leaders):
            leaders.append(peak)
    return leaders


def _merge(peaks: list[_Peak], best: list[float]) -> list[Event]:
    """Turn the far and high peaks into events, with one for all figures that peak at one place."""
    events: dict[int, Event] = {}
    for index, peak in enumerate(peaks):
        if peak.radius < _NEAREST or peak.score - peak.log_density < best[peak.row] + LEAP:
            continue
        for other, event in events.items():
            if (
                math.dist(peaks[other].point, peak.point) < SAME_PLACE
                and peak.row not in event.rows
            ):
                event.rows.append(peak.row)
                break
        else:
            events[index] = Event(np.array(peak.point), peak.log_density, [peak.row])
    return list(events.values())
