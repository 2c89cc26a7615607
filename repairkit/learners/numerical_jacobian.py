"""The derivative of a rule for many effects, from the rule alone."""

from collections.abc import Callable

import numpy as np

from repairkit.inference.jacobian import Jacobian
from repairkit.model.evidence import Evidence
from repairkit.model.vector_checks import MOST_CORRELATED
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Array, Values

Rule = Callable[[Evidence], Values]


def is_elementwise(repair: Rule, evidence: VectorEvidence, step: Array) -> bool:
    """Return whether moving one effect's M by ``step`` leaves the repairs of the others alone.

    Any two positions differ in some binary digit, so 2·log₂ d moves try every pair.
    """
    before = _moved(repair, evidence, np.zeros(1))
    positions = np.arange(step.shape[-1])
    for digit in range(int(positions[-1]).bit_length()):
        for side in (0, 1):
            moves = (positions >> digit & 1) == side
            if np.any((_moved(repair, evidence, step * moves) != before) & ~moves):
                return False
    return True


def by_differences(repair: Rule, evidence: VectorEvidence, step: Array) -> Jacobian:
    """Return the Jacobian from a central difference in each effect."""
    size = step.shape[-1]
    if size > MOST_CORRELATED:
        raise ValueError(
            f"A rule that mixes effects is differentiated numerically for {MOST_CORRELATED:,} "
            f"effects at most; got {size:,}. Write its jacobian method, or set continuous=False."
        )
    changes = [
        _moved(repair, evidence, step * axis) - _moved(repair, evidence, -step * axis)
        for axis in np.eye(size)
    ]
    return Jacobian.of_matrix(np.stack(changes, axis=-1) / (2 * step[..., None, :]))


def _moved(repair: Rule, evidence: VectorEvidence, change: Array) -> Array:
    coef = evidence.with_tested(evidence.pairs.experiment + change, evidence.experimental_coef)
    return evidence.of_tested(repair(evidence.replace(experimental_coef=coef, check_input=False)))
