"""Ready-made decision rules, which run the experiment until it has answered a question."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from repairkit.estimator import Estimator
from repairkit.policies.history import History
from repairkit.policies.query import Query
from repairkit.validation import check_count, check_real


class _StoppingRule(Estimator, ABC):
    """Take all observational and cheap draws, and blocks of diagnostics until `_is_done`."""

    block: int
    growth: float

    @abstractmethod
    def _is_done(self, history: History) -> NDArray[np.bool_]: ...

    def __call__(self, history: History) -> Query:
        least = float(check_count("block", self.block, at_least=1))
        growth = check_real("growth", self.growth, at_least=0)
        block = np.maximum(np.floor(growth * history.used.diagnostic), least)
        left = history.left
        return Query(
            observational=left.observational,
            cheap=left.cheap,
            diagnostic=np.where(self._is_done(history), 0, block),
        )


class StopWhenSignClear(_StoppingRule):
    """Stop once the interval for θ shows on which side of the reference it lies.

    It stops when ``|M − b| > clearance · history.margin(level)``. It takes the observational and
    cheap draws first, and every diagnostic at dose 1.

    Parameters
    ----------
    level : float, default=0.95
        The level of the interval, which allows for the stopping.
    clearance : float, default=1
        How many half-widths M must lie from the reference. At 2, moving the coefficient to M
        gets the verdict "improved".
    block : int, default=1
        The least number of diagnostics between two looks.
    growth : float, default=0.1
        A block is at least this share of the diagnostics so far, so that any cap takes few steps.

    See Also
    --------
    StopWhenPrecise : Stops on the width of the interval alone.

    Examples
    --------
    >>> from repairkit import Scenario
    >>> from repairkit.policies import AdaptiveCapped
    >>> policy = AdaptiveCapped(StopWhenSignClear()).fit(Scenario(h=0.5, m=10**6, n=10**6, k=2000))
    >>> print(f"{policy.sample(20_000, random_state=0).k.mean():.0f} of 2000 diagnostics")
    87 of 2000 diagnostics
    """

    def __init__(
        self, level: float = 0.95, *, clearance: float = 1.0, block: int = 1, growth: float = 0.1
    ) -> None:
        self.level = level
        self.clearance = clearance
        self.block = block
        self.growth = growth

    def _is_done(self, history: History) -> NDArray[np.bool_]:
        needed = check_real("clearance", self.clearance, above=0) * history.margin(self.level)
        return np.abs(history.experimental_coef - history.reference) > needed


class StopWhenPrecise(_StoppingRule):
    """Stop once θ is known to within a margin, however noisy the outcomes turn out to be.

    It stops when ``history.margin(level) <= margin``. It takes the observational and cheap draws
    first, and every diagnostic at dose 1.

    Parameters
    ----------
    margin : float
        The half-width wanted of the interval for θ, in units of the coefficient.
    level : float, default=0.95
        The level of the interval, which allows for the stopping.
    block : int, default=1
        The least number of diagnostics between two looks.
    growth : float, default=0.1
        A block is at least this share of the diagnostics so far, so that any cap takes few steps.

    See Also
    --------
    StopWhenSignClear : Stops once the interval excludes the reference.

    Examples
    --------
    >>> from repairkit import Scenario
    >>> from repairkit.policies import AdaptiveCapped
    >>> policy = AdaptiveCapped(StopWhenPrecise(0.5)).fit(Scenario(h=0, m=10**9, n=10**9, k=2000))
    >>> print(policy.sample(random_state=0).k)
    79.0
    """

    def __init__(
        self, margin: float, level: float = 0.95, *, block: int = 1, growth: float = 0.1
    ) -> None:
        self.margin = margin
        self.level = level
        self.block = block
        self.growth = growth

    def _is_done(self, history: History) -> NDArray[np.bool_]:
        return history.margin(self.level) <= check_real("margin", self.margin, above=0)
