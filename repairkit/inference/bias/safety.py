"""Limits on how far a repair may move from the experiment, which bound its worst risk."""

import numpy as np

from repairkit.inference.bias.posterior import BiasPosterior
from repairkit.inference.jacobian import Jacobian
from repairkit.model.pairs import Pairs

#: The limits were set by the search for worst states in benchmarks/many_effects. One effect's
#: weighted squared move may be this share of the experiment's whole risk.
_ONE_EFFECT = 0.6
#: The whole squared move may be this multiple of the gain that the models promise: the first
#: where one effect holds all the risk, nearing the second as it spreads, and halfway at the third
#: count of further effects. James and Stein's rule does no harm up to a multiple of 2.
_NARROW, _SPREAD, _HALFWAY = 0.43, 1.9, 6.5


class SafeMove:
    """The posterior's move away from M, cut back where it is too long to be believed.

    A move whose squared length q passes its limit is multiplied by limit/q, as in James and
    Stein's rule, so the more the data surprise the models, the nearer the repair stays to M. Each
    effect is clipped first, so that one very noisy effect does not hold back the others.

    Attributes
    ----------
    move : ndarray of shape (..., d)
    """

    def __init__(self, pairs: Pairs, posterior: BiasPosterior) -> None:
        self._importance, self._posterior = pairs.importance, posterior
        risk = np.vecdot(pairs.importance, pairs.noise.se**2)[..., None]
        excess = pairs.importance * posterior.move**2 / (_ONE_EFFECT * risk)
        self._is_free = excess <= 1
        self._held = posterior.move / np.sqrt(np.maximum(excess, 1))

        further = pairs.noise.effective_count(pairs.importance) - 1
        self._multiple = _NARROW + (_SPREAD - _NARROW) * further**2 / (further**2 + _HALFWAY**2)
        limit = self._multiple * posterior.promise
        length = np.vecdot(pairs.importance, self._held**2)
        is_cut = length > limit
        self._per_length = np.divide(1, length, out=np.zeros_like(length), where=is_cut)
        self._whole = np.where(is_cut, limit * self._per_length, 1.0)[..., None]
        self.move = self._whole * self._held

    def derivative(self) -> Jacobian:
        """Return the derivative of ``move`` in M."""
        slopes, promise_slope = self._posterior.derivatives()
        held = slopes.scale_rows(1.0 * self._is_free)
        length_slope = 2 * held.premultiplied(self._importance * self._held)
        change = self._multiple[..., None] * promise_slope - self._whole * length_slope
        cut = Jacobian.of_outer(self._held, change * self._per_length[..., None])
        return held.scale_rows(self._whole) + cut
