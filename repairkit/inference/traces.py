"""The traces that Stein's identities need, from a learner's Jacobian."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from repairkit.inference.estimated_errors import measure_leaning, moderated
from repairkit.inference.jacobian import Jacobian
from repairkit.model.evidence import Evidence
from repairkit.model.noise import Noise
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Array, Values

#: With fewer effects than this for each degree of freedom, the errors count as known.
_LEAST_EFFECTS_PER_DOF = 0.02


class VectorRule(Protocol):
    """What the gain's interval asks of a fitted learner."""

    continuous: bool
    prespecified: bool
    coef_: Values

    def repair(self, evidence: Evidence) -> Values: ...

    def jacobian(self, evidence: VectorEvidence) -> Jacobian: ...


class Traces(NamedTuple):
    """tr S and tr S², with S = W(∂(a − a₀)/∂M)Σ, and what an estimated Σ leaves in doubt."""

    trace: Array
    square: Array
    #: tr S² with moderated variances.
    moderated_square: Array
    #: How far the right tr S may be below ``trace``, and above it.
    below: Array
    above: Array


def has_estimated_errors(noise: Noise) -> bool:
    """Return whether the errors are rough enough for a learner to exploit."""
    size = noise.se.shape[-1]
    return bool(size > 1 and size / noise.dof.min() >= _LEAST_EFFECTS_PER_DOF)


def traces_of(evidence: VectorEvidence, learner: VectorRule, against_experiment: bool) -> Traces:
    """Return the traces of a fitted learner. They are worked out once for each fit."""
    both = evidence.shared(_OfFit(learner, id(learner.coef_), learner.coef_))
    return Traces(*np.moveaxis(both[..., int(against_experiment), :], -1, 0))


@dataclass(frozen=True)
class _OfFit:
    """Computes the traces against b and against M. It is also the key of the result."""

    learner: VectorRule = field(compare=False)
    fit: int
    #: Kept alive, so that no later fit can have its id.
    coef: Values = field(compare=False)

    def __call__(self, evidence: VectorEvidence) -> Array:
        return evidence.in_blocks(self._of_block)

    def _of_block(self, evidence: VectorEvidence) -> Array:
        noise, importance = evidence.pairs.noise, evidence.pairs.importance

        def respond(se: Array) -> tuple[Array, Array]:
            seen = evidence.with_tested(se, np.inf)
            other = evidence.replace(experimental_se=seen, check_input=False)
            terms = _times_covariance(self.learner.jacobian(other), noise).full_diagonal()
            return evidence.of_tested(self.learner.repair(other)), terms

        is_estimated = has_estimated_errors(noise) and not self.learner.prespecified
        bias, doubt = measure_leaning(respond, evidence.pairs) if is_estimated else (0.0, 0.0)
        slopes = self.learner.jacobian(evidence)
        traces = np.empty((*evidence.shape, 2, len(Traces._fields)))
        for row, moves in enumerate((slopes, slopes.plus_identity(-1))):
            weighted = moves.scale_rows(importance)
            product = _times_covariance(weighted, noise)
            trace = other_trace = product.trace() - bias
            square = other_square = product.trace_of_square()
            if is_estimated:
                # Moderation is a second cure, which fails in other cases, so both are allowed.
                product = _times_covariance(weighted, moderated(noise))
                other_trace, other_square = product.trace(), product.trace_of_square()
            below, above = (doubt + np.maximum(side * (other_trace - trace), 0) for side in (-1, 1))
            columns = np.broadcast_arrays(trace, square, other_square, below, above)
            traces[..., row, :] = np.stack(columns, axis=-1)
        return traces


def _times_covariance(matrix: Jacobian, noise: Noise) -> Jacobian:
    if noise.correlation is None:
        return matrix.scale_columns(noise.se**2)
    return Jacobian.of_matrix(matrix.dense() @ noise.matrix())
