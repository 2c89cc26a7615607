"""Levenberg–Marquardt steps that lower a `SoftGoal` in the weights of the network.

The constants were set by trial on the fixed budgets of benchmarks/minimax.py.
"""

import numpy as np
from scipy import linalg

from repairkit.minimax.coarse_risk import ASSESSMENT, LEARNING
from repairkit.minimax.corrected_rule import N_INPUTS, N_OUTPUTS
from repairkit.minimax.network import Network
from repairkit.minimax.soft_goal import SoftGoal
from repairkit.minimax.training_set import TrainingSet
from repairkit.validation import Array

_HIDDEN_UNITS = 24
#: The cost of a squared weight, as a share of the assessment MSE. It keeps the rule smooth between
#: the states that it has seen.
_RIDGE = 1e-3
#: The multiplier changes by at most this factor in a step, and stays below the second figure.
_MULTIPLIER_STEP, _LARGEST_MULTIPLIER = 1.5, 1000.0
#: While a step cuts the excess over the limit to this share, the multiplier is large enough.
_CLOSING = 0.8
#: The damping starts here, and a step that fails is tried this often.
_FIRST_DAMPING, _TRIES = 0.1, 6
#: Marquardt's rule. A step that gains this share of what was foretold is good, or poor.
_GOOD, _POOR = 0.6, 0.25
#: The factors on the damping after a good step, a poor one, and one that fails.
_AFTER_GOOD, _AFTER_POOR, _AFTER_FAILURE = 0.35, 1.5, 4.0
#: A limit or a state that has room to spare may have none after the step. So the curvature counts
#: at least this share of the limit's multiplier, and spreads this much weight over all the states.
_SLACK_PULL, _SLACK_WEIGHT = 0.3, 0.02


class Trainer:
    """Holds a network, and improves it on one training set after another.

    Attributes
    ----------
    network : Network
        The latest one.
    multiplier : float
        The relative rise in the assessment MSE for each relative fall in the learning MSE.
    weights : ndarray of shape (2, n_states)
        The share of each state in the two soft maxima.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.network = Network.silent(N_INPUTS, _HIDDEN_UNITS, N_OUTPUTS, rng)
        self.multiplier = 1.0

    def train(self, data: TrainingSet, softness: float, steps: int, limit: float) -> Array:
        """Take some steps, and return the risks. ``limit`` is a share of η."""
        risks, self._damping = data.risks(self.network), _FIRST_DAMPING
        for _ in range(steps):
            goal = SoftGoal(risks, softness, limit, self.multiplier)
            self.weights = goal.weights(risks)
            risks = self._step(data, goal, risks)
            self.multiplier = min(self.multiplier * _change(goal, risks), _LARGEST_MULTIPLIER)
        return risks

    def _step(self, data: TrainingSet, goal: SoftGoal, risks: Array) -> Array:
        slope, curvature = self._quadratic(data, goal, goal.pull(risks))
        for _ in range(_TRIES):
            damped = curvature + self._damping * max(goal.pull(risks), 1) * np.eye(len(slope))
            step = -linalg.lu_solve(linalg.lu_factor(damped), slope)
            moved = self.network.moved(step)
            # A step that is far too long can overflow, and is then refused like any other.
            with np.errstate(over="ignore", invalid="ignore"):
                found = data.risks(moved)
                fall = goal(risks) + _ridge(self.network) - goal(found) - _ridge(moved)
            if fall > 0:
                realised = fall / (-slope @ step / 2)
                if not _POOR < realised <= _GOOD:
                    self._damping *= _AFTER_GOOD if realised > _GOOD else _AFTER_POOR
                self.network = moved
                return found
            self._damping *= _AFTER_FAILURE
        return risks

    def _quadratic(self, data: TrainingSet, goal: SoftGoal, pull: float) -> tuple[Array, Array]:
        """Return the gradient of the goal in the network's weights, and a positive Hessian."""
        gradients = data.gradients(self.network) / goal.units[..., None]
        means = np.einsum("fs,fsw->fw", self.weights, gradients)
        slope = pull * means[LEARNING] + means[ASSESSMENT] + _RIDGE * self.network.weights

        # The risks are curved themselves, a soft maximum adds the spread of their gradients, and
        # the squared excess adds its own gradient.
        pulls = np.array([[max(pull, _SLACK_PULL * self.multiplier)], [1.0]])
        shares = self.weights + _SLACK_WEIGHT / self.weights.shape[1]
        curvature = data.curvature(self.network, pulls * shares / goal.units, self.rng)
        scales = np.sqrt(pulls * self.weights / goal.softness)
        spread = (scales[..., None] * (gradients - means[:, None]))[self.weights > 1e-6]
        rows = np.vstack([spread, goal.stiffness**0.5 * means[LEARNING]])
        return slope, curvature + rows.T @ rows + _RIDGE * np.eye(len(slope))


def _change(goal: SoftGoal, risks: Array) -> float:
    """Return the factor on the multiplier, after a step that led to these risks."""
    learning, assessment = risks.max(axis=1) / goal.units[:, 0]
    change = (1 + goal.pull(risks) / goal.multiplier) / 2
    change = min(max(change, 1 / _MULTIPLIER_STEP), _MULTIPLIER_STEP)
    if learning <= 1:
        return change
    if learning - 1 < _CLOSING * goal.excess:
        return min(change, 1)
    # The multiplier is per unit of assessment MSE. When that MSE falls, as it does if the rule
    # stops repairing, the multiplier must rise to keep the limit as costly to break.
    return change / min(float(assessment), 1)


def _ridge(network: Network) -> float:
    return _RIDGE * float(np.sum(network.weights**2, dtype=float)) / 2
