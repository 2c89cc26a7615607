"""A first look at the losses: which axes they vary along, and where they leap far out."""

import itertools
import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from repairkit.risk.integrand import PLAUSIBLE_RADIUS, Integrand
from repairkit.risk.lattice import fixed_cloud
from repairkit.risk.proposal import squared_lengths
from repairkit.validation import Array

#: In standard deviations. The steps are fine while an event could still move an MSE, and coarse
#: past 39, where only a logarithm can show it. The last is beyond the square root of any count.
_RADII = [1.2, 2.2, 3, 3.6, 4.3, 5.2, 6.3, 8, 10, 14, 20, 28, 39, 70, 150, 400, 1e3, 4e3, 1e5, 1e13]
#: The points that test each axis, and their spread. They only choose a design, so few will do.
_PAIRS, _PAIR_SPREAD = 31, 1.6
#: Scouts look between the rays at these radii, for an event that takes three or more conditions.
_SCOUT_RADII, _SCOUTS = (8, 14, 28), 101
#: A cliff multiplies the loss by at least e³, which no polynomial does between two radii.
LEAP = 3.0
#: 1 + √2: a ray of this slope halves the angle between an axis and a diagonal.
_SLOPE = 2.4


@dataclass(frozen=True, eq=False)
class Survey:
    """What the first look found.

    Attributes
    ----------
    radii, points : ndarray
        Where it looked: at each radius along each of `directions`, then at the landmarks, and
        then with scouts between the rays.
    log_loss : ndarray of shape (figures, points)
        The logarithm of each loss's size there.
    log_density : ndarray of shape (points,)
        The log density there.
    scores, best : ndarray
        The sum of those two, and its largest value for each figure.
    sensitivity : ndarray of shape (n_axes,)
        Roughly, the relative change in the MSEs' losses when one coordinate is drawn again.
    is_scout : ndarray of shape (points,)
        A scout's loss is given only if no ray met one like it.
    """

    radii: Array
    points: Array
    log_loss: Array
    log_density: Array
    scores: Array
    best: Array
    sensitivity: Array
    is_scout: NDArray[np.bool_]

    def edge_of_event(self, rows: int | list[int] | NDArray[np.intp], log_loss: Array) -> Array:
        """Return the log loss that parts an event, in which this one was met, from typical data.

        A search that strays below it would climb to the typical data, and lose the event.
        """
        edge: Array = (self.best[rows] + log_loss) / 2
        return edge


@cache
def directions(n_axes: int) -> Array:
    """Return unit columns: the axes, their diagonals, and more among the leading axes."""
    unit = np.eye(n_axes)
    halves = [*unit]
    for one, other in itertools.combinations(unit, 2):
        halves += [one + other, one - other]
    for sign in (1, -1) if n_axes > 1 else ():
        halves += [_SLOPE * unit[0] + sign * unit[1], unit[0] + _SLOPE * sign * unit[1]]
        for third in unit[2:3]:
            halves += [unit[0] + sign * unit[1] + third, unit[0] + sign * unit[1] - third]
    rays = np.array(halves) / np.linalg.norm(halves, axis=1, keepdims=True)
    # A ray exactly along an axis can lie in a tie, such as M = b, on which a rule does nothing.
    nudge: Array = 1e-7 * (-1.0) ** (np.arange(n_axes) // 2)
    return np.concatenate([nudge + rays, nudge - rays]).T


@lru_cache(maxsize=8)
def _rays(n_axes: int, radii: tuple[float, ...]) -> tuple[Array, Array]:
    steps = np.array(radii)
    return steps, (steps[:, None] * directions(n_axes)[:, None, :]).reshape(n_axes, -1)


@cache
def _scouts(n_axes: int) -> Array:
    cloud = fixed_cloud(_SCOUTS, n_axes)
    units = cloud / np.sqrt(squared_lengths(cloud))
    # Every other shell is a mirror image, so that neighbours look in different directions.
    return np.hstack([(-1) ** shell * at * units for shell, at in enumerate(_SCOUT_RADII)])


@cache
def _pairs(n_axes: int) -> tuple[Array, Array]:
    """Return a widened cloud with copies of it that differ in one coordinate, and its weights."""
    cloud = _PAIR_SPREAD * fixed_cloud(_PAIRS, n_axes)
    copies = np.repeat(cloud[:, None], n_axes + 1, axis=1)
    for axis in range(n_axes):
        # Any multiplier but 0 and 1 shuffles a prime number of points.
        copies[axis, axis + 1] = cloud[axis, np.arange(_PAIRS) * 12 % _PAIRS - 1]
    weights = np.exp(-0.5 * (1 - _PAIR_SPREAD**-2) * squared_lengths(cloud))
    return copies.reshape(n_axes, -1), weights / weights.sum()


def log_losses(losses: Array) -> Array:
    """Return about log|loss|, and −inf wherever the loss is 0 or not finite."""
    # A float's bits, read as an integer, are linear in its logarithm to within 0.06. That is enough
    # to place points, and several times faster than the logarithm.
    logs = np.abs(losses).view(np.int64).astype(np.float64)
    logs *= math.log(2) / 2**52
    logs -= 1023 * math.log(2)
    logs[np.abs(logs) > 690] = -np.inf
    return logs


def survey(integrand: Integrand) -> Survey:
    """Evaluate the losses on the rays, between them, and at the policy's landmarks."""
    try:
        return _survey(integrand, math.inf)
    except (ArithmeticError, AssertionError, ValueError):
        # A rule may refuse data that it would never meet. An error on plausible data is raised.
        return _survey(integrand, PLAUSIBLE_RADIUS)


@np.errstate(all="ignore")
def _survey(integrand: Integrand, farthest: float) -> Survey:
    n_axes = integrand.n_axes
    landmarks = integrand.landmarks()
    # One more radius, where the density is e³ times the first landmark's, shows whether any ray
    # meets a likelier event. Within 5, the fixed radii are that close already.
    shell = [at - 3 / at for at in map(math.hypot, *landmarks[:, :1].tolist()) if at > 5]
    radii, rays = _rays(n_axes, tuple(at for at in sorted(_RADII + shell) if at <= farthest))
    scouts = _scouts(n_axes)
    if farthest < _RADII[-1]:
        scouts = scouts[:, :0]
        landmarks = landmarks[:, squared_lengths(landmarks) <= farthest**2]
    pairs, weights = _pairs(n_axes)
    points = np.concatenate([rays, landmarks, scouts, pairs], axis=1)
    losses, log_density = integrand(points)
    end = points.shape[1] - pairs.shape[1]
    paired = losses[integrand.precise, end:].reshape(-1, n_axes + 1, _PAIRS)
    changes = np.abs(paired[:, 1:] - paired[:, :1]) @ weights
    sensitivity = (changes / (paired[:, :1] @ weights + 1e-300)).max(axis=0, initial=0)
    log_loss, log_density = log_losses(losses[:, :end]), log_density[:end]
    if scouts.size:
        # A scout counts only for a loss that no ray met at its radius, since rays can be narrowed.
        shells = log_loss[:, : rays.shape[1]].reshape(len(log_loss), len(radii), -1)
        known = shells[:, radii.searchsorted(_SCOUT_RADII)].max(axis=2).repeat(_SCOUTS, axis=1)
        scouted = log_loss[:, -scouts.shape[1] :]
        scouted[scouted < known + LEAP] = -np.inf
    scores = np.fmax(log_loss + log_density, -np.inf)
    best, is_scout = scores.max(axis=1), np.arange(end) >= end - scouts.shape[1]
    return Survey(radii, points, log_loss, log_density, scores, best, sensitivity, is_scout)
