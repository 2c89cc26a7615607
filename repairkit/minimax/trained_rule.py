"""A trained network as a learner and an assessor, with what is known about it."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from repairkit.assessors import Posterior
from repairkit.assessors.base import FittedLearner
from repairkit.learners import Learner
from repairkit.minimax.corrected_rule import Response, read_features
from repairkit.minimax.equivalent_design import Design
from repairkit.minimax.lower_bounds import LowerBound
from repairkit.minimax.network import Network
from repairkit.minimax.worst_risk import WorstCase
from repairkit.model.evidence import Evidence
from repairkit.validation import Values


@dataclass(frozen=True, eq=False)
class TrainedRule:
    """A network, with the data and the allowance that it was trained for."""

    network: Network = field(repr=False)
    design: Design
    eta: float

    def coef(self, evidence: Evidence) -> Values:
        """Return the repaired coefficient a."""
        return evidence.reference + evidence.shared(self._respond).move.reshape(evidence.shape)

    def gain(self, evidence: Evidence) -> Values:
        """Return the report g."""
        response = evidence.shared(self._respond)
        report: Values = response.move * (2 * response.estimate - response.move)
        return np.reshape(report, evidence.shape)[()]

    def _respond(self, evidence: Evidence) -> Response:
        return Response(self.network, read_features(evidence, self.design.space, self.eta))


@dataclass(frozen=True, eq=False, repr=False)
class MinimaxSolution:
    """A trained rule, and how near it is to the best possible.

    Attributes
    ----------
    rule : TrainedRule
        The rule itself.
    worst_case : WorstCase
        Its largest risks, by numerical search.
    lower_bound : LowerBound
        What no feasible pipeline can beat.
    loose_side : {"rule", "bound"} or None
        None if the rule is within 1.25 times `lower_bound`'s figure. "bound" if a longer search,
        from the rule's worst states, found a bound that it is so near; ``lower_bound`` is then that
        one. "rule" if the longer search did not close the gap.
    """

    rule: TrainedRule
    worst_case: WorstCase
    lower_bound: LowerBound
    loose_side: Literal["rule", "bound"] | None = None

    @property
    def ratio(self) -> float:
        """The worst-case assessment MSE over its lower bound, or 1 where both are 0."""
        reached, bound = self.worst_case.assessment_mse, self.lower_bound.assessment_mse
        return reached / bound if bound else math.inf if reached else 1.0

    def __repr__(self) -> str:
        return f"MinimaxSolution(ratio={self.ratio:.3g}, loose_side={self.loose_side!r})"


class TrainedLearner(Learner):
    """Follows a `TrainedRule`, whatever the data."""

    continuous = True

    def __init__(self, rule: TrainedRule) -> None:
        self.rule = rule

    def rule_for(self, evidence: Evidence) -> TrainedRule:
        """Return the rule for such data."""
        return self.rule

    def repair(self, evidence: Evidence) -> Values:
        return self.rule_for(evidence).coef(evidence)


class MinimaxAssessor(Posterior):
    """Report the gain of a `MinimaxLearner` from the estimate of θ that was trained with it.

    That report is (a−b)(2θ̂−a−b). For any other learner or target it is `Posterior`.

    Parameters
    ----------
    target : str, default="gain"
        What to report, as for `Posterior`.
    """

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        if self.target == "gain" and isinstance(learner, TrainedLearner):
            return learner.rule_for(evidence).gain(evidence)
        return super().estimate(evidence, learner)
