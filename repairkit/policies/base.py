"""The contract of a sampling policy."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from repairkit.estimator import Estimator
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.evidence import Evidence
from repairkit.model.sampler import Sampler
from repairkit.model.scenario import Scenario
from repairkit.validation import Seed, check_count, check_generator, check_type


class Policy(Sampler, Estimator, ABC):
    """A way to spend a scenario's budget. A subclass writes `draw`.

    Attributes
    ----------
    n_axes : int, default=0
        The number of coordinates that `from_points` takes, if the class offers it.
    scenario_ : Scenario
        The true state and the budget, after `fit`.

    See Also
    --------
    AdaptiveCapped : Makes a policy from a rule that decides step by step.

    Examples
    --------
    >>> class HalfTheDiagnostics(Policy):
    ...     def draw(self, size, rng):
    ...         return self.scenario_.replace(k=self.scenario_.k // 2).draw(size, rng)
    >>> HalfTheDiagnostics().fit(Scenario(h=0.5, m=100, n=100, k=64)).sample().k
    32.0
    """

    scenario_: Scenario

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        """Return the evidence of ``size`` independent experiments on ``self.scenario_``."""

    def fit(self, scenario: Any) -> Self:
        """Keep the scenario to draw from."""
        check_type("scenario", scenario, BaseScenario)
        self.scenario_ = scenario
        return self

    def sample(self, size: int | None = None, random_state: Seed = None) -> Evidence:
        """Simulate experiments.

        Parameters
        ----------
        size : int, optional
            The number of draws. By default one data set, with scalar fields.
        random_state : int or Generator, optional
            The seed.

        Returns
        -------
        Evidence
        """
        name = type(self).__name__
        if not hasattr(self, "scenario_"):
            raise NotFittedError(f"{name} is not fitted; call fit(scenario) before sample.")
        count = 1 if size is None else check_count("size", size, at_least=1)
        evidence = self.draw(count, check_generator(random_state))
        check_type(f"The result of {name}.draw", evidence, Evidence)
        if evidence.shape != (count,):
            raise ValueError(
                f"{name}.draw must return evidence of shape ({count},); got {evidence.shape}."
            )
        evidence = self.scenario_.tell(evidence)
        return evidence[0] if size is None else evidence


def check_standard_law(policy: Policy, scenario: Any) -> None:
    """Refuse a scenario whose data a policy would not reproduce from c, h, τ and ζ alone."""
    name, kind = type(policy).__name__, type(scenario)
    check_type(f"The scenario of {name}", scenario, Scenario)
    for method in "draw", "from_points":
        if getattr(kind, method) is not getattr(Scenario, method):
            raise TypeError(
                f"{name} simulates the law of Scenario itself, so it would ignore "
                f"{kind.__name__}.{method}. Use FixedDirect, or a Policy of your own."
            )
