"""Monte Carlo with no search for rare events, for policies with no map or with many axes."""

import math

import numpy as np

from repairkit.risk.fitted_normal import FittedNormal, fit_normal
from repairkit.risk.heavy_tails import LargestLosses
from repairkit.risk.result import (
    Risk,
    mean_and_error,
    ratio_replicates,
    standard_error,
    status_of,
    summarise,
)
from repairkit.risk.trial import Trial
from repairkit.validation import Array

#: Draws are dealt into this many groups, whose spread gives the errors to within a tenth.
GROUPS = 64
#: With 20/rtol draws, an event of chance ``rtol`` is met 20 times before the error is trusted.
LEAST_DRAWS_PER_RTOL = 20
#: Draws at a time, counting one for each effect, which fit in the processor's cache.
_CHUNK = 8192
#: The draws grow at most this many times between two looks, since an early error is rough.
_MOST_GROWTH = 8
#: A proposal is fitted in so many passes of so many draws. With more axes those show too little.
_PASSES, _PASS_SIZE, _MOST_FITTED_AXES = 3, 2048, 64


def sample_risk(trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator) -> Risk:
    """Draw in chunks until both MSEs reach ``rtol``."""
    precise, largest = trial.rows("learning", "assessment"), LargestLosses(trial)
    proposal, spent = _best_proposal(trial, rtol, max_draws, rng)
    sums, masses = np.zeros((len(trial.names), GROUPS)), np.zeros(GROUPS)
    draws, wanted, max_draws = 0, math.ceil(LEAST_DRAWS_PER_RTOL / rtol), max_draws - spent
    while True:
        while draws < wanted and max_draws - draws >= GROUPS:
            size = min(_chunk(trial), wanted - draws + GROUPS, max_draws - draws)
            size -= size % GROUPS
            if proposal is None:
                losses, weights = trial.losses(trial.policy.sample(size, rng)), np.ones(size)
            else:
                _, losses, weights = _weighted_losses(trial, proposal, size, rng)
            largest.add(losses)
            sums += (losses * weights).reshape(len(sums), -1, GROUPS).sum(axis=1)
            masses += weights.reshape(-1, GROUPS).sum(axis=0)
            draws += size
        replicates = ratio_replicates(sums, masses)
        allowed = np.maximum(rtol * replicates[precise].mean(axis=1), np.finfo(float).tiny)
        excess = float(np.max(standard_error(replicates[precise]) / allowed, initial=0))
        reason, is_in_doubt = largest.unresolved(), bool(largest.heavy_figures())
        if reason or (excess <= 1 and not is_in_doubt) or max_draws - draws < GROUPS:
            found = summarise(trial, replicates, mean_and_error(replicates), [0.0] * len(sums))
            return Risk(*found, spent + draws, status_of(excess <= 1, reason, "sampled"), reason)
        wanted = math.ceil(draws * min(max(1.1 * excess**2, 2 * is_in_doubt), _MOST_GROWTH))


def _chunk(trial: Trial) -> int:
    return max(_CHUNK // math.prod(trial.scenario.effect_shape), GROUPS)


def _best_proposal(
    trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator
) -> tuple[FittedNormal | None, int]:
    """Return a proposal fitted to the noisier MSE, or None for plain draws, and the draws spent."""
    n_axes, precise = trial.policy.n_axes, trial.rows("learning", "assessment")
    can_fit = trial.policy.integrable and n_axes <= _MOST_FITTED_AXES and precise
    if not can_fit or max_draws < 4 * _PASSES * _PASS_SIZE:
        return None, 0
    proposal, passes = FittedNormal(np.zeros(n_axes), np.eye(n_axes)), 0
    # Another stream leaves the data's alone, so that pipelines still pair up.
    rng = np.random.default_rng(rng.integers(2**63))
    while passes < _PASSES:
        points, losses, weights = _weighted_losses(trial, proposal, _PASS_SIZE, rng)
        losses = losses[precise] / (losses[precise] @ weights / weights.sum() + 1e-300)[:, None]
        variances = np.mean(((losses - 1) * weights) ** 2, axis=1) * losses.any(axis=1)
        passes += 1
        if variances.max() / rtol**2 < _PASSES * _PASS_SIZE:
            break
        proposal = fit_normal(points, losses[variances.argmax()] * weights)
    return (proposal if passes > 1 else None), passes * _PASS_SIZE


def _weighted_losses(
    trial: Trial, proposal: FittedNormal, size: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return points, their losses and their weights."""
    points, log_ratio = proposal.draw(size, rng)
    losses = np.empty((len(trial.figures), size))
    for start in range(0, size, _chunk(trial)):
        part = slice(start, start + _chunk(trial))
        evidence, log_weight = trial.policy.from_points(points[:, part])
        losses[:, part] = trial.losses(evidence)
        log_ratio[part] += log_weight
    return points, losses, np.exp(log_ratio)
