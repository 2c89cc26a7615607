"""A true state with many effects."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from repairkit.model.base_scenario import BaseScenario
from repairkit.model.evidence import Evidence
from repairkit.model.targets import Target
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Array, Values, check_numbers


@dataclass(frozen=True, kw_only=True)
class VectorScenario(BaseScenario):
    """The true effects, the log's bias in each, and the experiment's noise. Rules never see it.

    The log gives ĉ ~ N(θ + bias, observational_se²), and the experiment M ~ N(θ, Σ). One number
    serves every effect. Arrays are kept as tuples, so that a scenario can be hashed and saved.

    Parameters
    ----------
    theta, bias : sequence of float
        The true effects, and by how much the log overstates each.
    experimental_se : sequence of float
        It is infinite for an effect that is not tested, which then counts in no figure.
    observational_se : sequence of float, default=0
    correlation : float or matrix, default=0
        Between the experiment's errors. It is 0.5 for equal arms that share a control.
    dof : sequence of float, default=inf
        If finite, the rules see standard errors that were estimated, each independently, with
        this many degrees of freedom.
    importance, features : optional
        As for `VectorEvidence`.

    See Also
    --------
    repairkit.Evaluator : Takes it as ``scenario=``, with a grid over these fields.

    Examples
    --------
    >>> scenario = VectorScenario(theta=[1, 2, 3], bias=0.5, experimental_se=1)
    >>> scenario.draw(1000, np.random.default_rng(0))
    VectorEvidence(1,000 draws of 3 effects, 3 tested)
    """

    budget_fields = (
        *("experimental_se", "observational_se", "correlation", "dof"),
        *("importance", "features"),
    )

    theta: Any
    bias: Any
    experimental_se: Any
    observational_se: Any = 0.0
    correlation: Any = 0.0
    dof: Any = math.inf
    importance: Any = None
    features: Any = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if (given := getattr(self, field.name)) is not None:
                may_be_infinite = field.name in ("experimental_se", "dof")
                numbers = check_numbers(field.name, given, or_infinite=may_be_infinite)
                vars(self)[field.name] = _frozen(numbers)
        shapes = {
            name: np.shape(getattr(self, name))
            for name in ("theta", "bias", "experimental_se", "observational_se", "dof")
        }
        lengths = set(shapes.values()) - {()}
        if len(lengths) != 1 or len(shape := lengths.pop()) != 1:
            raise ValueError(
                "theta, bias and the errors must be sequences of one length, or single numbers "
                f"beside such a sequence; got shapes {shapes}."
            )
        vars(self)["theta"] = _frozen(np.broadcast_to(self.theta, shape))
        # Building the evidence checks the other fields.
        _ = self._without_noise

    @property
    def true_effect(self) -> Array:
        return np.array(self.theta)

    def true_value(self, target: Target, evidence: Evidence, coef: Values, power: float) -> Values:
        if target == "population":
            return evidence.average(np.broadcast_to(np.square(self.bias), evidence.coef_shape))
        return super().true_value(target, evidence, coef, power)

    def draw(self, size: int, rng: np.random.Generator) -> VectorEvidence:
        exact = self._without_noise
        # One call, draw by draw, gives all pipelines the same data however they split their draws.
        normals = rng.standard_normal((size, self._n_samples, len(self.theta)))
        se = exact.experimental_se
        if np.any(is_estimated := np.isfinite(exact.dof)):
            dof = np.where(is_estimated, exact.dof, 1.0)
            se = se * np.where(
                is_estimated, np.sqrt(rng.chisquare(dof, normals[:, 0].shape) / dof), 1
            )
        return self._evidence(normals, se)

    def from_points(self, points: Array) -> tuple[VectorEvidence, Values]:
        normals = np.ascontiguousarray(points.T).reshape(-1, self._n_samples, len(self.theta))
        return self._evidence(normals, self._without_noise.experimental_se), 0.0

    @property
    def n_axes(self) -> int:  # type: ignore[override]
        """One for each noisy estimate. Estimated errors have no map, and are drawn plainly."""
        is_mapped = not np.any(np.isfinite(self._without_noise.dof))
        return self._n_samples * len(self.theta) * is_mapped

    @property
    def _n_samples(self) -> int:
        return 2 if np.any(self._without_noise.observational_se) else 1

    def _evidence(self, normals: Array, reported_se: Values) -> VectorEvidence:
        exact, errors, shape = self._without_noise, normals[:, 0], normals[:, 0].shape
        if exact.correlation is not None:
            errors = errors @ np.linalg.cholesky(exact.correlation).T
        se = exact.experimental_se
        experiment = self.true_effect + errors * np.where(exact.is_tested, se, 0.0)
        log = np.broadcast_to(exact.observational_coef, shape)
        if np.any(exact.observational_se):
            log = log + exact.observational_se * normals[:, 1]
        return exact.replace(
            observational_coef=log,
            experimental_coef=experiment,
            experimental_se=reported_se,
            check_input=False,
        )

    @cached_property
    def _without_noise(self) -> VectorEvidence:
        correlation = np.array(self.correlation)
        if not correlation.ndim and correlation:
            correlation = np.where(np.eye(len(self.theta)), 1.0, correlation)
        return VectorEvidence(
            observational_coef=self.true_effect + self.bias,
            observational_se=self.observational_se,
            experimental_coef=self.theta,
            experimental_se=self.experimental_se,
            correlation=correlation if correlation.ndim else None,
            dof=self.dof,
            importance=self.importance,
            features=self.features,
        )


def _frozen(numbers: Array) -> Any:
    if numbers.ndim > 1:
        return tuple(map(_frozen, numbers))
    return tuple(numbers.tolist()) if numbers.ndim else float(numbers)
