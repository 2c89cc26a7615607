"""The largest assessment MSE under a limit on the largest learning MSE, as one smooth function.

Both maxima are softened, so that the states near the top share the weight, as they do in a least
favourable prior. The limit enters through an augmented Lagrangian. The constants were set by trial
on the fixed budgets of benchmarks/minimax.py.
"""

import numpy as np
from scipy import special

from repairkit.minimax.coarse_risk import ASSESSMENT, LEARNING
from repairkit.validation import Array

#: The learning MSEs are softened less than the others, by this factor and by the multiplier.
_SHARPER = 1.5
#: Far from the limit that would make steps too short, so they keep this share of the distance.
_SOFTNESS_PER_EXCESS = 0.25
#: The weight of the squared excess, for each unit of the multiplier. Beyond the second figure it
#: grows as the multiplier's square, since the range of excesses that matter shrinks.
_STIFFNESS, _STEEP = 10.0, 6.0


class SoftGoal:
    """The function that one step of training lowers, scaled to the risks that the step starts from.

    Parameters
    ----------
    risks : ndarray of shape (2, n_states)
        The learning and the assessment MSEs.
    softness : float
        A state whose assessment MSE is lower by this share has 1/e of the weight.
    limit : float
        The limit on the learning MSE.
    multiplier : float
        The current estimate of the limit's Lagrange multiplier.
    """

    def __init__(self, risks: Array, softness: float, limit: float, multiplier: float) -> None:
        self.units = np.array([[limit], [risks[ASSESSMENT].max()]])
        self.excess = float(risks[LEARNING].max() / limit - 1)
        sharp = softness / (_SHARPER * max(multiplier, 1))
        self.softness = np.array([[max(sharp, _SOFTNESS_PER_EXCESS * self.excess)], [softness]])
        self.multiplier = multiplier
        self.stiffness = _STIFFNESS * max(multiplier, 1) * max(multiplier / _STEEP, 1)
        # A soft maximum exceeds the true one, and it is the true one that must meet the limit.
        self._limit = self._maxima(risks)[LEARNING] - self.excess

    def __call__(self, risks: Array) -> float:
        """Return the goal."""
        return float(self._maxima(risks)[ASSESSMENT]) + self.pull(risks) ** 2 / (2 * self.stiffness)

    def pull(self, risks: Array) -> float:
        """Return the slope of the goal in the largest learning MSE."""
        excess = float(self._maxima(risks)[LEARNING] - self._limit)
        return max(self.multiplier + self.stiffness * excess, 0.0)

    def weights(self, risks: Array) -> Array:
        """Return the share of each state in the two soft maxima."""
        shares: Array = special.softmax(risks / (self.units * self.softness), axis=1)
        return shares

    def _maxima(self, risks: Array) -> Array:
        scaled = risks / (self.units * self.softness)
        maxima: Array = self.softness[:, 0] * special.logsumexp(scaled, axis=1)
        return maxima
