"""Plain Monte Carlo, for policies that offer no map from points to evidence."""

import math

import numpy as np

from repairkit.risk.heavy_tails import LargestLosses
from repairkit.risk.result import Risk, mean_and_error, standard_error, status_of, summarise
from repairkit.risk.trial import Trial

#: Draws are dealt into this many groups, whose spread gives the errors to within a tenth.
GROUPS = 64
#: With 20/rtol draws, an event of chance ``rtol`` is met 20 times before the error is trusted.
LEAST_DRAWS_PER_RTOL = 20
#: Draws at a time, counting one for each effect, which fit in the processor's cache.
_CHUNK = 8192
#: The draws grow at most this many times between two looks, since an early error is rough.
_MOST_GROWTH = 8


def sample_risk(trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator) -> Risk:
    """Draw in chunks until both MSEs reach ``rtol``."""
    sums = np.zeros((len(trial.names), GROUPS))
    least = min(max_draws, math.ceil(LEAST_DRAWS_PER_RTOL / rtol))
    draws, wanted, largest = 0, least, LargestLosses(trial)
    chunk = max(_CHUNK // math.prod(trial.scenario.effect_shape), GROUPS)
    while True:
        while draws < wanted and max_draws - draws >= GROUPS:
            size = min(chunk, wanted - draws + GROUPS, max_draws - draws)
            size -= size % GROUPS
            losses = trial.losses(trial.policy.sample(size, rng))
            sums += losses.reshape(len(sums), -1, GROUPS).sum(axis=1)
            largest.add(losses)
            draws += size
        mses = sums[trial.rows("learning", "assessment")]
        allowed = np.maximum(rtol * mses.mean(axis=1), np.finfo(float).tiny)
        excess = float(np.max(standard_error(mses) / allowed, initial=0))
        reason, is_in_doubt = largest.unresolved(), bool(largest.heavy_figures())
        if reason or (excess <= 1 and not is_in_doubt) or max_draws - draws < GROUPS:
            means, units = sums / (draws // GROUPS), [0.0] * len(sums)
            found = summarise(trial, means, mean_and_error(means), units)
            return Risk(*found, draws, status_of(excess <= 1, reason, "sampled"), reason)
        wanted = math.ceil(draws * min(max(1.1 * excess**2, 2 * is_in_doubt), _MOST_GROWTH))
