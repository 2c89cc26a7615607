"""A policy that also draws the normal variables which randomised rules use."""

import math
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.policies.base import Policy
from repairkit.validation import Array, Values


def add_random_normals(evidence: Evidence, count: int, rng: np.random.Generator) -> Evidence:
    """Draw them from a copy of the generator, so that other pipelines still see the same data."""
    return evidence.with_random_normals(count, int(deepcopy(rng).integers(2**63)))


class WithRandomNormals(Policy):
    """Add ``count`` normal variables for each effect to what another policy draws.

    They are further axes of the integral, so the engine finds the rare events that they cause.
    """

    def __init__(self, policy: Policy, count: int) -> None:
        self.policy = policy
        self.count = count

    def fit(self, scenario: Any) -> Self:
        super().fit(scenario)
        self.policy_ = copy(self.policy).fit(scenario)
        self._shape = (*scenario.effect_shape, self.count)
        self.n_axes = (self.policy_.n_axes + math.prod(self._shape)) * self.policy_.integrable
        return self

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        return add_random_normals(self.policy_.sample(size, rng), self.count, rng)

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        own_axes = self.policy_.n_axes
        evidence, log_weight = self.policy_.from_points(points[:own_axes])
        normals = points[own_axes:].T.reshape(-1, *self._shape).copy()
        return evidence.replace(random_normals=normals, check_input=False), log_weight

    @property
    def tiltable(self) -> bool:
        return self.policy_.tiltable

    def tilting(self) -> Any:
        return replace(self.policy_.tilting(), n_random=self.count)

    def landmarks(self) -> Array:
        return np.pad(self.policy_.landmarks(), ((0, math.prod(self._shape)), (0, 0)))
