"""The law of the four sufficient statistics of the fixed design, and coordinates for it."""

import math
from functools import lru_cache

import numpy as np

from repairkit.counts import pooled_dof
from repairkit.model.chi_square import ChiSquareMap
from repairkit.validation import Array

#: Of either sign, as shares of the bias that V̂ − τ̂ may suggest. Some rules act only on a small Q.
_SMALLER_BIASES = np.outer([1, -1], 0.7 ** np.arange(26)).ravel()


class FixedDesign:
    """The errors of (ĉ, M), and the ratios of (τ̂, V̂) to their true values."""

    def __init__(self, tau: float, variance: float, m: int, n: int, k: int) -> None:
        self.errors = math.sqrt(tau / m), math.sqrt(variance / k) if k else 0.0
        self.dofs = float(m - 1), float(pooled_dof(n, k))
        gap_errors = tau * math.sqrt(2 / self.dofs[0]), variance * math.sqrt(2 / self.dofs[1])
        self.contrast_se, self.gap_se = math.hypot(*self.errors), math.hypot(*gap_errors)
        self.chi_squares = ChiSquareMap(self.dofs)
        (first, second), (third, fourth) = self.errors, self.chi_squares.steps
        sin, cos = first / self.contrast_se, second / self.contrast_se
        gap_sin, gap_cos = (error / self.gap_se for error in gap_errors)
        self.rotation = np.array(
            [
                [-first * sin, 0, first * cos, 0],
                [second * cos, 0, second * sin, 0],
                [0, -third * gap_sin, 0, third * gap_cos],
                [0, fourth * gap_cos, 0, fourth * gap_sin],
            ]
        )

    def draw(self, size: int, rng: np.random.Generator) -> list[Array]:
        """Return the two errors and the two ratios."""
        errors = [rng.normal(0, error, size) for error in self.errors]
        return errors + [rng.gamma(dof / 2, 2 / dof, size) for dof in self.dofs]

    def from_points(self, points: Array) -> tuple[list[Array], Array]:
        """Return the same at some points, and their log weights.

        The first axis carries M − ĉ and the second V̂ − τ̂. Rules turn on those two contrasts, so
        their jumps fall along the axes.
        """
        rotated = self.rotation @ points
        ratios, log_weight = self.chi_squares(rotated[2:])
        return [rotated[0], rotated[1], ratios[0], ratios[1]], log_weight

    def landmarks(self, h: float, gap: float) -> Array:
        """Return where M crosses ĉ, where it overshoots as far, and the data of smaller biases."""
        distance = abs(h) / self.contrast_se
        crossing = math.copysign(distance + 1 / max(distance, 1), -h)
        sin, cos = (error / self.contrast_se for error in self.errors)
        biases = _SMALLER_BIASES * (gap + self.gap_se) ** 0.5
        points = np.zeros((4, 2 + len(biases)))
        points[0, 0] = crossing
        points[::2, 1] = crossing * (sin * sin - cos * cos), -2 * crossing * sin * cos
        points[::2, 2:] = [[cos], [sin]] * ((biases - h) / (self.errors[1] or math.inf))
        points[1, 2:] = (biases * biases - gap) / self.gap_se
        return points


#: A risk asks for one design at every batch. A scenario does not keep it, since grids keep those.
fixed_design = lru_cache(maxsize=16)(FixedDesign)
