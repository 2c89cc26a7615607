"""The fixed direct design, through its four sufficient statistics."""

import math

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.scenario import pooled_dof
from repairkit.policies.base import Policy
from repairkit.policies.chi_square import scaled_chi_square
from repairkit.validation import Array, Values


class FixedDirect(Policy):
    """Use the whole budget, with every diagnostic at dose 1.

    It draws the four sufficient statistics, so its cost does not grow with m, n or k.
    """

    n_axes = 4

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        observational_se, experimental_se = self._errors()
        tau_shape, variance_shape = (dof / 2 for dof in self._dofs())
        observational_noise, experimental_noise = rng.standard_normal((2, size))
        return self._evidence(
            observational_se * observational_noise,
            experimental_se * experimental_noise,
            rng.standard_gamma(tau_shape, size) / tau_shape,
            rng.standard_gamma(variance_shape, size) / variance_shape,
        )

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        """Map points to evidence. The first axis carries M − ĉ and the second V̂ − τ̂.

        Rules turn on those two contrasts, so their jumps fall along the axes.
        """
        scenario = self.scenario_
        observational_se, experimental_se = self._errors()
        tau_dof, variance_dof = self._dofs()
        contrast = math.atan2(observational_se, experimental_se)
        gap = math.atan2(scenario.tau / tau_dof**0.5, scenario.variance / variance_dof**0.5)
        cos, sin = math.cos(contrast), math.sin(contrast)
        gap_cos, gap_sin = math.cos(gap), math.sin(gap)
        rotation = [
            [-observational_se * sin, 0, observational_se * cos, 0],
            [experimental_se * cos, 0, experimental_se * sin, 0],
            [0, -gap_sin, 0, gap_cos],
            [0, gap_cos, 0, gap_sin],
        ]
        observational_error, experimental_error, tau_score, variance_score = rotation @ points
        tau_ratio, tau_log_weight = scaled_chi_square(tau_score, tau_dof)
        variance_ratio, variance_log_weight = scaled_chi_square(variance_score, variance_dof)
        evidence = self._evidence(
            observational_error, experimental_error, tau_ratio, variance_ratio
        )
        return evidence, tau_log_weight + variance_log_weight

    def _errors(self) -> tuple[float, float]:
        scenario = self.scenario_
        experimental_se = math.sqrt(scenario.variance / scenario.k) if scenario.k else 0.0
        return math.sqrt(scenario.tau / scenario.m), experimental_se

    def _dofs(self) -> tuple[float, float]:
        scenario = self.scenario_
        return float(scenario.m - 1), float(pooled_dof(scenario.n, scenario.k))

    def _evidence(
        self,
        observational_error: Array,
        experimental_error: Array,
        tau_ratio: Array,
        variance_ratio: Array,
    ) -> Evidence:
        scenario = self.scenario_
        m, n, k = float(scenario.m), float(scenario.n), float(scenario.k)
        return Evidence(
            observational_coef=scenario.c + observational_error,
            observational_variance=scenario.tau * tau_ratio,
            experimental_coef=scenario.theta + experimental_error,
            experimental_variance=scenario.variance * variance_ratio,
            m=m,
            n=n,
            k=k,
            budget=(m, n, k),
            bounds=scenario.bounds,
            check_input=False,
        )
