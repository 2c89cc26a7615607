"""The contract of a sampling policy."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from repairkit.inheritance import is_as_new
from repairkit.model.evidence import Evidence
from repairkit.model.scenario import Scenario
from repairkit.validation import Array, Seed, Values, check_count, check_generator, check_type


class Policy(BaseEstimator, ABC):
    """A way to spend a scenario's budget. A subclass writes `draw`.

    Attributes
    ----------
    n_axes : int, default=0
        The number of coordinates that `from_points` takes, if the class offers it.
    scenario_ : Scenario
        The true state and the budget, after `fit`.
    """

    n_axes: int = 0
    scenario_: Scenario

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        """Return the evidence of ``size`` independent experiments on ``self.scenario_``."""

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        """Map points to evidence, which lets the risk engine integrate and not sample.

        Parameters
        ----------
        points : ndarray of shape (n_axes, size)
            Any real coordinates. The first axes should be those that matter most to rules.

        Returns
        -------
        evidence : Evidence
            One draw for each point.
        log_weight : float or ndarray
            The log importance weight that makes standard normal points give the policy's law.
            It is 0 for an exact map, and −inf at a point that stands for no possible data.
        """
        raise NotImplementedError(f"{type(self).__name__} offers no map from points to evidence.")

    def landmarks(self) -> Array:
        """Return points, one in each column, where the engine should look for rare events too.

        Its own search follows fixed rays, and can step over a thin region. The first landmark
        should be the likeliest place for a wrong sign.
        """
        return np.empty((self.n_axes, 0))

    @property
    def integrable(self) -> bool:
        """Whether `from_points` is offered, and is no older than the way of drawing."""
        kind = type(self)
        return self.n_axes > 0 and all(
            is_as_new("from_points", way, kind) for way in ("draw", "sample")
        )

    def fit(self, scenario: Scenario) -> Self:
        """Keep the scenario to draw from."""
        check_type("scenario", scenario, Scenario)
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
        return evidence[0] if size is None else evidence
