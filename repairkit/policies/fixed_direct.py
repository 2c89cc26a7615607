"""The fixed direct design, through its four sufficient statistics."""

import math
from typing import Self

import numpy as np

from repairkit.counts import pooled_dof
from repairkit.model.evidence import Evidence
from repairkit.model.scenario import Scenario
from repairkit.policies.base import Policy
from repairkit.policies.chi_square import ChiSquareMap
from repairkit.validation import Array, Values

#: Of either sign, as shares of the bias that V̂ − τ̂ may suggest. Some rules act only on a small Q.
_SMALLER_BIASES = np.outer([1, -1], 0.7 ** np.arange(26)).ravel()


class _Law:
    """The law of (ĉ, M, τ̂, V̂) in one scenario, and coordinates for it."""

    def __init__(self, scenario: Scenario) -> None:
        tau, variance = scenario.tau, scenario.variance
        self.errors = (
            math.sqrt(tau / scenario.m),
            math.sqrt(variance / scenario.k) if scenario.k else 0.0,
        )
        self.dofs = float(scenario.m - 1), float(pooled_dof(scenario.n, scenario.k))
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


class FixedDirect(Policy):
    """Use the whole budget, with every diagnostic at dose 1.

    It draws the four sufficient statistics, so its cost does not grow with m, n or k.
    """

    n_axes = 4

    def fit(self, scenario: Scenario) -> Self:
        super().fit(scenario)
        self._law = _Law(scenario)
        return self

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        law = self._law
        errors = [rng.normal(0, error, size) for error in law.errors]
        return self._evidence(errors, [rng.gamma(dof / 2, 2 / dof, size) for dof in law.dofs])

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        """Map points to evidence. The first axis carries M − ĉ and the second V̂ − τ̂.

        Rules turn on those two contrasts, so their jumps fall along the axes.
        """
        law = self._law
        rotated = law.rotation @ points
        ratios, log_weight = law.chi_squares(rotated[2:])
        return self._evidence(rotated, ratios), log_weight

    def landmarks(self) -> Array:
        """Return where M crosses ĉ, where it overshoots as far, and the data of smaller biases."""
        scenario, law = self.scenario_, self._law
        distance = abs(scenario.h) / law.contrast_se
        crossing = math.copysign(distance + 1 / max(distance, 1), -scenario.h)
        sin, cos = (error / law.contrast_se for error in law.errors)
        gap = scenario.h**2 + scenario.zeta
        biases = _SMALLER_BIASES * (gap + law.gap_se) ** 0.5
        points = np.zeros((4, 2 + len(biases)))
        points[0, 0] = crossing
        points[::2, 1] = crossing * (sin * sin - cos * cos), -2 * crossing * sin * cos
        points[::2, 2:] = [[cos], [sin]] * ((biases - scenario.h) / (law.errors[1] or math.inf))
        points[1, 2:] = (biases * biases - gap) / law.gap_se
        return points

    def _evidence(self, errors: Values, ratios: Values) -> Evidence:
        scenario = self.scenario_
        m, n, k = float(scenario.m), float(scenario.n), float(scenario.k)
        return Evidence(
            observational_coef=scenario.c + errors[0],
            observational_variance=scenario.tau * ratios[0],
            experimental_coef=scenario.theta + errors[1],
            experimental_variance=scenario.variance * ratios[1],
            m=m,
            n=n,
            k=k,
            budget=(m, n, k),
            bounds=scenario.bounds,
            check_input=False,
        )
