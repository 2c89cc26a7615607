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
    """

    def __init__(self, func: Callable[[Evidence], Values], *, continuous: bool = False) -> None:
        self.func = func
        self.continuous = continuous

    def repair(self, evidence: Evidence) -> Values:
        if not callable(self.func):
            raise TypeError(f"func must be a function of the evidence; got {self.func!r}.")
        return self.func(evidence)
