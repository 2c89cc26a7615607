"""Plain Monte Carlo, for policies that offer no map from points to evidence."""

import math

import numpy as np

from repairkit.risk.result import Risk, standard_error, summarise
from repairkit.risk.trial import ASSESSMENT, Trial

GROUPS = 64
#: Too short a first look would miss an event that matters, and stop on a small error.
LEAST_DRAWS_PER_RTOL = 20
_CHUNK = 8192


def sample_risk(trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator) -> Risk:
    """Draw in chunks until both MSEs reach ``rtol``. Draws are dealt into groups for the errors."""
    sums = np.zeros((len(trial.names), GROUPS))
    least = min(max_draws, math.ceil(LEAST_DRAWS_PER_RTOL / rtol))
    draws, wanted = 0, least
    while True:
        while draws < wanted and max_draws - draws >= GROUPS:
            size = min(_CHUNK, wanted - draws + GROUPS, max_draws - draws)
            size -= size % GROUPS
            losses = trial.losses(trial.policy.sample(size, rng))
            sums += losses.reshape(len(sums), -1, GROUPS).sum(axis=1)
            draws += size
        mses = sums[: ASSESSMENT + 1]
        allowed = np.maximum(rtol * mses.mean(axis=1), np.finfo(float).tiny)
        excess = float(np.max(standard_error(mses) / allowed))
        if excess <= 1 or max_draws - draws < GROUPS:
            return summarise(trial.names, sums / (draws // GROUPS), draws, excess <= 1)
        wanted = math.ceil(draws * min(1.1 * excess**2, 8))
