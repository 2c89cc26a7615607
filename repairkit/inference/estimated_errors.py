"""What a learner gains by chance when it reads standard errors that were estimated.

It leans on the errors that came out small, so Stein's terms with those same errors are too small.
The constants were set on the small segments of benchmarks/many_effects.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from repairkit.model.noise import DOF_AS_KNOWN, Noise
from repairkit.model.pairs import Pairs
from repairkit.validation import Array

#: The share of the measured bias that is added to the margin, as it is right to first order only.
_DOUBT_OF_BIAS = 0.25
#: The skewness of the outcome that is allowed for. An exponential outcome has 2.
_SKEWNESS = 3.0
#: The least spread of the log variances.
_LEAST_SPREAD = 1e-6


class Leaning(NamedTuple):
    """The bias of tr S, and how far tr S may still be off once that is taken out."""

    bias: Array
    doubt: Array


def moderated(noise: Noise) -> Noise:
    """Return the noise with each variance at its mean, given all of them, under a lognormal law."""
    half_dof = np.minimum(noise.dof, DOF_AS_KNOWN) / 2
    logs = 2 * np.log(noise.se) - special.digamma(half_dof) + np.log(half_dof)
    blur, centre = special.polygamma(1, half_dof), logs.mean(axis=-1, keepdims=True)
    spread = logs.var(axis=-1, ddof=1, keepdims=True) - blur.mean(axis=-1, keepdims=True)
    kept = 1 / (1 + blur / np.maximum(spread, _LEAST_SPREAD))
    return replace(noise, se=np.exp((centre + kept * (logs - centre + blur / 2)) / 2))


def measure_leaning(respond: Callable[[Array], tuple[Array, Array]], pairs: Pairs) -> Leaning:
    """Scale alternate standard errors up and down by their own uncertainty, and watch the learner.

    ``respond(se)`` gives the repair and the diagonal of JΣ under other standard errors. The change
    in the second is the covariance of a variance with its slope, which biases tr S. The change in
    the first matters for a skewed outcome, where an estimate and its error move together.
    """
    noise, importance = pairs.noise, pairs.importance
    # The estimates break ties, so that the order of the labels does not matter.
    keys = np.broadcast_arrays(pairs.experiment, pairs.reference, importance * noise.se**2)
    ranks = np.argsort(np.lexsort(keys), axis=-1)
    signs = (-1.0) ** ranks * np.isfinite(noise.dof)
    change = signs / np.sqrt(2 * (noise.dof + 2))
    (coef_up, terms_up), (coef_down, terms_down) = (
        respond(noise.se * (1 + side * change)) for side in (1, -1)
    )
    bias = np.vecdot(importance * change, terms_up - terms_down)
    # This is se/√dof times the repair's slope in the log of the variance.
    per_skew = signs * noise.se * np.sqrt((1 + 2 / noise.dof) / 8) * (coef_up - coef_down)
    doubt = _DOUBT_OF_BIAS * np.abs(bias) + _SKEWNESS * np.abs(per_skew @ importance)
    # What each change does to the other effects cancels only among many, and among few the bias
    # is slight.
    trust = (1 - 1 / noise.effective_count(importance)) ** 2
    return Leaning(trust * bias, trust * doubt)
