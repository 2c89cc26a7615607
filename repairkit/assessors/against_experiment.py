"""A repair seen as a move away from the experiment's estimate, and not from the reference."""

from typing import Any

import numpy as np

from repairkit.inference.jacobian import Jacobian
from repairkit.model.evidence import Evidence
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Values
from repairkit.variance.guard import guarded

#: The slopes of a learner of many effects that jumps are taken over this many standard errors to
#: each side. The bias grows with its square, and the noise with its inverse.
_JUMP_SPAN = 0.5
#: Many effects are moved together, in this many random patterns of signs. One is exact for an
#: elementwise rule with independent errors.
_SIGN_PATTERNS = 16


def from_experiment(evidence: Evidence) -> Evidence:
    """Return the evidence with M as its reference."""
    if not np.any(evidence.has_experiment):
        raise ValueError("against='experiment' needs an experiment; this evidence has none.")
    return evidence.replace(reference=evidence.experimental_coef, check_input=False)


class MoveFromExperiment:
    """A fitted learner as an assessor must see it when the reference is M.

    The learner still reads the evidence that it was fitted on. Since this reference moves with M,
    the slope that Stein's estimate needs is that of a − M.

    Parameters
    ----------
    learner : Learner
        The fitted learner.
    evidence : Evidence
        What it was fitted on.
    """

    prespecified = False

    def __init__(self, learner: Any, evidence: Evidence) -> None:
        self._learner, self._evidence = learner, guarded(evidence)
        self.coef_: Values = learner.fitted_coef()
        self.withheld_: bool = learner.withheld_
        self.continuous: bool = learner.continuous

    def jacobian(self, evidence: VectorEvidence) -> Jacobian:
        slopes: Jacobian = self._learner.jacobian(self._evidence)
        return slopes.plus_identity(-1)

    def fitted_coef(self) -> Values:
        return self.coef_

    def repair(self, evidence: Evidence) -> Values:
        moved = self._evidence.replace(
            experimental_coef=evidence.experimental_coef, check_input=False
        )
        coef: Values = self._learner.repair(moved)
        return coef

    def derivative(self, evidence: Evidence) -> Values:
        slope: Values = self._learner.derivative(self._evidence)
        return slope - 1


def pessimism_of_plug_in(learner: Any, evidence: VectorEvidence) -> Values:
    """Return 2·tr(W(I − J)Σ) for a learner of many effects that jumps, from wide steps.

    The plug-in estimate of the gain over M falls short by that much. That bias stays as effects
    are added, while the noise of this correction averages out. With one effect the noise is the
    larger, so there the plug-in estimate stands.
    """
    noise, importance = evidence.pairs.noise, evidence.pairs.importance
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_SIGN_PATTERNS, len(importance)))
    if noise.correlation is not None:
        signs = signs @ np.linalg.cholesky(noise.correlation).T
    total: Values = 0.0
    for pattern in signs:
        step = _JUMP_SPAN * noise.se * pattern
        ends = (
            evidence.with_tested(evidence.pairs.experiment + at, evidence.reference)
            for at in (step, -step)
        )
        above, below = (
            evidence.of_tested(
                learner.repair(evidence.replace(experimental_coef=end, check_input=False))
            )
            for end in ends
        )
        total = total + ((2 * step - (above - below)) * step) @ importance
    return total / (_SIGN_PATTERNS * _JUMP_SPAN**2)
