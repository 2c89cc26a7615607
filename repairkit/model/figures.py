"""The figures that a risk is made of. Each is the mean of a loss over simulated experiments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from repairkit.model.evidence import Evidence
from repairkit.validation import Mask, Values


@dataclass(frozen=True, eq=False)
class Draws:
    """Simulated experiments with the truth beside them. A user's metric is a function of this.

    Attributes
    ----------
    scenario : Scenario
        The true state; ``scenario.theta`` is the causal coefficient.
    evidence : Evidence
        What the rules saw.
    learner : Learner
        The learner, fitted on that evidence.
    coef, estimate : ndarray
        The learner's coefficient a and the assessor's report g.
    gain, truth : ndarray
        The realized gain G, and the true value of the assessor's target.
    learning_loss, assessment_loss : ndarray
        (a − θ)² and (g − truth)².
    """

    scenario: Any
    evidence: Evidence
    learner: Any
    coef: Values
    estimate: Values
    gain: Values
    truth: Values
    learning_loss: Values
    assessment_loss: Values


Metric: TypeAlias = Callable[[Draws], Values | Mask]
Role: TypeAlias = Literal["learning", "assessment", "chance", "log_tail", "mean"]


@dataclass(frozen=True)
class Figure:
    """A named loss, and the part that it plays.

    Parameters
    ----------
    name : str
        Its column in the results.
    loss : callable
        Takes `Draws` and returns one number for each draw.
    role : {"learning", "assessment", "chance", "log_tail", "mean"}, default="mean"
        The first two are the risks that ``rtol`` governs, and an allowance limits the first. A
        chance may be that of a rare event. A log tail is reported as its logarithm, so that it
        cannot underflow. A mean gets what precision the others' points give it.
    greater_is_better : bool, default=False
        How it is ranked.
    """

    name: str
    loss: Metric
    role: Role = "mean"
    greater_is_better: bool = False


def _wrong_sign_loss(draws: Draws) -> Values:
    reference = draws.evidence.reference
    is_wrong = (draws.coef - reference) * (draws.scenario.theta - reference) < 0
    loss: Values = draws.assessment_loss * is_wrong
    return loss


#: The figures that mean something in any scenario.
COMMON_FIGURES = (
    Figure("learning_mse", lambda draws: draws.learning_loss, "learning"),
    Figure("assessment_mse", lambda draws: draws.assessment_loss, "assessment"),
    Figure("mean_gain", lambda draws: draws.gain, greater_is_better=True),
    Figure("harm_probability", lambda draws: draws.gain < 0, "chance"),
)
WRONG_SIGN_FIGURE = Figure("log_wrong_sign_mse", _wrong_sign_loss, "log_tail")
