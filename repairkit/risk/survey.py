"""A first look at the losses: which axes they vary along, and where they leap far out."""

import itertools
import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from repairkit.risk.integrand import PLAUSIBLE_RADIUS, Integrand
from repairkit.risk.lattice import fixed_cloud
from repairkit.risk.proposal import squared_lengths
from repairkit.validation import Array

#: In standard deviations. The steps are fine while an event could still move an MSE, and coarse
#: past 39, where only a logarithm can show it. The last is beyond the square root of any count.
_RADII = [1.2, 2.2, 3, 3.6, 4.3, 5.2, 6.3, 8, 10, 14, 20, 28, 39, 70, 150, 400, 1e3, 4e3, 1e5, 1e13]
#: The points that test each axis, and their spread. They only choose a design, so few will do.
_PAIRS, _PAIR_SPREAD = 31, 1.6
#: 1 + √2: a ray of this slope halves the angle between an axis and a diagonal.
_SLOPE = 2.4


@dataclass(frozen=True, eq=False)
class Survey:
    """What the first look found.

    Attributes
    ----------
    radii, points : ndarray
        Where it looked: at each radius along each of `directions`, and then at the landmarks.
    log_loss : ndarray of shape (figures, points)
        The logarithm of each loss's size there.
    log_density : ndarray of shape (points,)
        The log density there.
    scores, best : ndarray
        The sum of those two, and its largest value for each figure.
    sensitivity : ndarray of shape (n_axes,)
        Roughly, the relative change in the MSEs' losses when one coordinate is drawn again.
    """

    radii: Array
    points: Array
    log_loss: Array
    log_density: Array
    scores: Array
    best: Array
    sensitivity: Array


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
    """Evaluate the losses on the rays and at the policy's landmarks."""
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
    if farthest < _RADII[-1]:
        landmarks = landmarks[:, squared_lengths(landmarks) <= farthest**2]
    pairs, weights = _pairs(n_axes)
    points = np.concatenate([rays, landmarks, pairs], axis=1)
    losses, log_density = integrand(points)
    end = rays.shape[1] + landmarks.shape[1]
    paired = losses[integrand.precise, end:].reshape(-1, n_axes + 1, _PAIRS)
    changes = np.abs(paired[:, 1:] - paired[:, :1]) @ weights
    sensitivity = (changes / (paired[:, :1] @ weights + 1e-300)).max(axis=0, initial=0)
    log_loss, log_density = log_losses(losses[:, :end]), log_density[:end]
    scores = np.fmax(log_loss + log_density, -np.inf)
    return Survey(radii, points, log_loss, log_density, scores, scores.max(axis=1), sensitivity)
