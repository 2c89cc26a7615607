"""What a learner declares about itself, checked on many effects."""

from typing import Any

import numpy as np

from repairkit.checks.contract import must_work, require
from repairkit.checks.jumps import LINES, first_positions, largest_jump
from repairkit.learners import Learner
from repairkit.learners.numerical_jacobian import by_differences
from repairkit.model.rule_output import agree
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.model.vector_scenario import VectorScenario
from repairkit.validation import Array

SCENARIOS = (
    VectorScenario(theta=range(8), bias=1.0, experimental_se=np.geomspace(0.5, 2, 8)),
    VectorScenario(
        theta=(3, -1, 2, 5, 0),
        bias=(0, 0, 4, 0.5, 0),
        experimental_se=(1, np.inf, 0.5, 1, 2),
        observational_se=0.2,
        correlation=0.5,
        dof=10,
        importance=(4, 1, 1, 2, 1),
        features=(0, 1, 1, 0, 1),
    ),
)
#: How far the lines run, in standard errors of every effect.
_REACH = 30.0


def check_declarations(learner: Learner, runner: Learner, evidence: VectorEvidence) -> None:
    """Require that ``prespecified``, ``continuous`` and the Jacobian are true.

    ``runner`` gives the learner's answers to a batch, draw by draw if it must.
    """
    if learner.prespecified:
        moved = evidence.replace(experimental_coef=np.asarray(evidence.experimental_coef)[::-1])
        require(
            agree(runner.repair(moved), runner.repair(evidence)),
            learner,
            "declares prespecified=True, but its coefficients move with the experiment's.",
        )
    if learner.continuous:
        with must_work(learner, "where M is far out", "Its interval rests on every value of M."):
            _check_continuity(learner, runner, evidence[:LINES])
        with must_work(learner, "in jacobian", "Return a Jacobian of the tested effects."):
            _check_jacobian(learner, runner, evidence)


def _check_continuity(learner: Learner, runner: Learner, lines: VectorEvidence) -> None:
    """Move all of M along a random direction, and watch a random sum of the coefficients."""
    se = np.where(lines.is_tested, lines.experimental_se, 0.0)
    directions, mix = np.random.default_rng(0).standard_normal((2, *lines.coef_shape))
    directions *= se

    def respond(at: Any, positions: Array) -> Array:
        some = lines[at]
        moved = some.replace(experimental_coef=some.reference + positions[:, None] * directions[at])
        return np.asarray(np.vecdot(runner.repair(moved), mix[at]))

    jump = largest_jump(respond, first_positions(np.full((LINES, 1), _REACH)))
    require(
        not jump.size > 1e-3 * se.max(),
        learner,
        "declares continuous=True, but its coefficients jump when M is about "
        f"{abs(jump.position):.3g} standard errors from the reference. The gain's interval would "
        "then be too short. Set continuous=False, or smooth the rule.",
    )


def _check_jacobian(learner: Learner, runner: Learner, evidence: VectorEvidence) -> None:
    measured = by_differences(runner.repair, evidence, 1e-5 * evidence.pairs.noise.se).dense()
    errors = np.abs(runner.jacobian(evidence).dense() - measured) / (1 + np.abs(measured))
    # A difference that straddles a kink is wrong itself, so a few draws may disagree.
    require(
        np.mean(errors.max(axis=(-2, -1)) > 1e-3) <= 0.02,
        learner,
        f"gives a derivative or jacobian that is off by up to {errors.max():.3g} from the slopes "
        "of repair. Correct it, or remove the method.",
    )
