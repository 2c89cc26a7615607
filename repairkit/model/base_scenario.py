"""What the Evaluator and the risk engine ask of any model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.figures import COMMON_FIGURES, Figure, Metric
from repairkit.model.sampler import Sampler
from repairkit.model.targets import Target, function_value, gain
from repairkit.validation import Values


@dataclass(frozen=True, kw_only=True)
class BaseScenario(Sampler):
    """A true state of the world, and the law of the data that it gives. Rules never see it.

    A subclass is a frozen dataclass, whose fields are the keys of an Evaluator's grid. It has a
    field or a property ``theta``, the true effect, and writes `from_points` or `draw`.

    Attributes
    ----------
    budget_fields : tuple of str
        The fields that the rules are told, such as sample sizes. The others are the state, over
        which a worst case is taken.
    figures : tuple of Figure
        What is measured.
    channels : dict of str to callable
        For each budget field that a policy may underspend, a metric that gives the draws spent.

    See Also
    --------
    Scenario, VectorScenario : The models of one effect and of many.

    Examples
    --------
    >>> @dataclass(frozen=True, kw_only=True)
    ... class UnitNoise(BaseScenario):
    ...     theta: float
    ...     n_axes = 1
    ...     def from_points(self, points):
    ...         log = {"observational_coef": 0.0, "observational_se": 1.0}
    ...         estimate = self.theta + points[0]
    ...         return Evidence.from_fields(**log, experimental_coef=estimate, experimental_se=1), 0
    >>> UnitNoise(theta=2).draw(500, np.random.default_rng(0)).shape
    (500,)
    """

    budget_fields: ClassVar[tuple[str, ...]] = ()
    figures: ClassVar[tuple[Figure, ...]] = COMMON_FIGURES
    channels: ClassVar[Mapping[str, Metric]] = {}

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        return replace(self, **changes)

    @property
    def budget(self) -> tuple[float, float, float, Bounds]:
        """The arguments of a learner's ``prepare``: the counts m, n and k, and the bounds."""
        evidence = self.draw(1, np.random.default_rng(0))
        return *evidence.budget, evidence.bounds

    @property
    def effect_shape(self) -> tuple[int, ...]:
        """The shape of the true effect: ``()`` for one coefficient."""
        return np.shape(self.true_effect)

    @property
    def true_effect(self) -> Values:
        """The subclass's ``theta``, which may be a field and so cannot be declared here."""
        theta: Values = getattr(self, "theta")  # noqa: B009
        return theta

    @property
    def in_bounds(self) -> bool:
        """Whether the state keeps what the rules are told about it."""
        return True

    def refuse_default_clipping(self) -> None:
        """Refuse to be simulated if rules would clip the state to bounds that nobody chose."""

    def tell(self, evidence: Evidence) -> Evidence:
        """Return a policy's evidence with all that this scenario tells the rules beforehand."""
        return evidence

    def true_value(self, target: Target, evidence: Evidence, coef: Values, power: float) -> Values:
        """Return the value of an assessor's target in each draw."""
        theta = self.true_effect
        if callable(target):
            return function_value(target, self, evidence, coef)
        if target == "gain":
            return evidence.average(gain(theta, evidence.reference, coef))
        if target == "potential":
            return evidence.average((theta - evidence.reference) ** 2)
        if target == "learned_loss":
            return evidence.average((theta - coef) ** 2)
        if target == "total_strength":
            return evidence.average(np.full(evidence.coef_shape, np.abs(theta) ** power))
        raise ValueError(f"{type(self).__name__} has no true value for the target {target!r}.")
