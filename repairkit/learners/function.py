"""A learner made from a plain function."""

from collections.abc import Callable

from repairkit.learners.base import Learner
from repairkit.model.evidence import Evidence
from repairkit.validation import Values


class FunctionLearner(Learner):
    """A learner that calls ``func(evidence)``.

    Parameters
    ----------
    func : callable
        Takes an `Evidence` and returns the coefficient for each draw.
    continuous : bool, default=False
        Whether the coefficient never jumps as M moves. Stein needs that.
    n_random : int, default=0
        How many variables it takes from `Evidence.random_normal`.

    Examples
    --------
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> print(FunctionLearner(lambda e: max(e.experimental_coef, 3)).fit(evidence).coef_)
    3.0
    """

    def __init__(
        self, func: Callable[[Evidence], Values], *, continuous: bool = False, n_random: int = 0
    ) -> None:
        self.func = func
        self.continuous = continuous
        self.n_random = n_random

    def repair(self, evidence: Evidence) -> Values:
        if not callable(self.func):
            raise TypeError(f"func must be a function of the evidence; got {self.func!r}.")
        return self.func(evidence)
