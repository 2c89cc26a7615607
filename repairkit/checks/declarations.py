"""What a learner declares about itself, checked on one effect or on many."""

from typing import Any

import numpy as np

from repairkit.checks.contract import must_work, require
from repairkit.checks.jumps import LINES, largest_jump
from repairkit.checks.rules import DRAWS, check_outputs
from repairkit.learners import Learner
from repairkit.learners.numerical_jacobian import by_differences
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import agree
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.risk.batching import LearnerByDraw
from repairkit.validation import Array

#: Jumps below this share of se(M), and slopes that are off by less, pass as rounding.
_TOLERANCE = 1e-3


def check_declarations(learner: Learner, singly: bool, evidence: Evidence) -> None:
    """Require that ``prespecified``, ``continuous``, the slopes and ``tunable`` are true."""
    runner: Any = LearnerByDraw(learner) if singly else learner
    if learner.prespecified:
        moved = evidence.replace(experimental_coef=np.asarray(evidence.experimental_coef)[::-1])
        require(
            agree(runner.repair(moved), runner.repair(evidence)),
            learner,
            "declares prespecified=True, but its coefficients move with the experiment's.",
        )
    if learner.continuous:
        with must_work(learner, "where M is far out", "The risk engine tries every value of M."):
            _check_continuity(learner, runner, evidence[:LINES])
    if not isinstance(evidence, VectorEvidence):
        _check_derivative(learner, runner, evidence)
        _check_tunable(learner, evidence)
    elif learner.continuous:
        with must_work(learner, "in jacobian", "Return a Jacobian of the tested effects."):
            _check_jacobian(learner, runner, evidence)


def _check_continuity(learner: Learner, runner: Learner, lines: Evidence) -> None:
    """Move M from the reference to well past the bounds, and watch the coefficient.

    Many effects move in a random direction, and a random sum of their coefficients is watched.
    """
    se = np.where(lines.has_experiment, lines.experimental_se, np.zeros(lines.coef_shape))
    normals = np.random.default_rng(0).standard_normal((2, *lines.coef_shape))
    directions, mix = normals if lines.effect_shape else np.ones_like(normals)

    def respond(at: Any, positions: Array) -> Array:
        some, moves = lines[at], (positions * (directions * se)[at].T).T
        coefs = runner.repair(some.replace(experimental_coef=some.reference + moves))
        return np.asarray((coefs * mix[at]).reshape(len(at), -1).sum(axis=1))

    jump = largest_jump(respond, reach=8 + 2 * min(lines.bounds.coef_max / se.max(), 1e3))
    where = f"where M is {abs(jump.position):.3g} standard errors from the reference"
    if not lines.effect_shape:
        where = f"at M={lines[jump.line].reference + jump.position * se[jump.line]:.6g}"
    require(
        not jump.size > _TOLERANCE * se.max(),
        learner,
        f"declares continuous=True, but its coefficient jumps by {jump.size:.3g} {where}, which "
        "would bias Stein. Set continuous=False, or smooth the rule.",
    )


def _check_derivative(learner: Learner, runner: Learner, evidence: Evidence) -> None:
    if type(learner).derivative is Learner.derivative:
        return
    spread = np.linspace(-4, 4, DRAWS) ** 3 * evidence.experimental_se
    for on in evidence, evidence.replace(experimental_coef=evidence.reference + spread):
        own, _ = check_outputs(learner, "derivative", type(learner).derivative, on)
        measured = np.asarray(Learner.derivative(runner, on))
        errors = np.abs(own - measured) / (1 + np.abs(measured))
        worst = np.argmax(errors)
        # A difference that straddles a kink is wrong itself, so a few may disagree.
        require(
            np.mean(errors > _TOLERANCE) <= 0.01,
            learner,
            f"gives the derivative {own[worst]:.4g} at M={on[worst].experimental_coef:.6g}, where "
            f"the slope of repair is {measured[worst]:.4g}. Correct it, or remove the method.",
        )


def _check_jacobian(learner: Learner, runner: Learner, evidence: VectorEvidence) -> None:
    measured = by_differences(runner.repair, evidence, 1e-5 * evidence.pairs.noise.se).dense()
    errors = np.abs(runner.jacobian(evidence).dense() - measured) / (1 + np.abs(measured))
    # Each draw has many slopes that may straddle a kink.
    require(
        np.mean(errors.max(axis=(-2, -1)) > _TOLERANCE) <= 0.02,
        learner,
        f"gives a derivative or jacobian that is off by up to {errors.max():.3g} from the slopes "
        "of repair. Correct it, or remove the method.",
    )


def _check_tunable(learner: Learner, evidence: Evidence) -> None:
    m, _, k = evidence.budget
    with must_work(learner, "in tunable", "Return a dict from parameters to (low, high)."):
        for name, (low, high) in learner.tunable(m, k, Bounds.paper()).items():
            require(
                name in learner.get_params() and -np.inf < low < high < np.inf,
                learner,
                f"offers {name}={low, high} in tunable. Name one of its parameters, and give "
                "finite ends with low < high.",
            )
