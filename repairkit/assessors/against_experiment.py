"""A repair seen as a move away from the experiment's estimate, and not from the reference."""

from typing import Any

import numpy as np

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


class MoveFromExperiment:
    """A fitted learner as an assessor must see it when the reference is M.

    The learner still reads ``evidence``, on which it was fitted. Since this reference moves with
    M, the slope that Stein's estimate needs is that of a − M.
    """

    def __init__(self, learner: Any, evidence: Evidence) -> None:
        self._learner, self._evidence = learner, guarded(evidence)

    def repair(self, evidence: Evidence) -> Any:
        moved = {"experimental_coef": evidence.experimental_coef}
        return self._learner.repair(self._evidence.replace(**moved, check_input=False))

    def derivative(self, evidence: Evidence) -> Any:
        return self._learner.derivative(self._evidence) - 1

    def __repr__(self) -> str:
        return repr(self._learner)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._learner, name)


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
