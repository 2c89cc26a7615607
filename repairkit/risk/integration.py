"""Risks as integrals over a mixture: one proposal for typical data, and one for each rare event."""

import math

import numpy as np

from repairkit.risk import allocation
from repairkit.risk.event_shape import flat_proposal, refit
from repairkit.risk.integrand import PLAUSIBLE_RADIUS, Integrand
from repairkit.risk.proposal import centred_proposal
from repairkit.risk.ray_search import Event, find_events
from repairkit.risk.result import Risk, standard_error, summarise
from repairkit.risk.scouting import survey
from repairkit.risk.share import REPLICATES, Share
from repairkit.risk.trial import ASSESSMENT, LEARNING, WRONG_SIGN, Trial
from repairkit.validation import Array

#: An event whose first estimate is rougher than this is not where, or not what, it seemed.
_ROUGH = 0.04
#: What the search passes over can move an MSE by this share of rtol, so no error is put lower.
_UNSEEN = 0.02


def integrate_risk(trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator) -> Risk:
    """Find the rare events, run a pilot, and add lattices until both MSEs reach ``rtol``."""
    integrand = Integrand(trial)
    try:
        sensitivity, events = _explore(integrand, rtol, math.inf)
    except (ArithmeticError, AssertionError, ValueError):
        # A rule may refuse data that it would never meet. If it refuses any, it raises again.
        sensitivity, events = _explore(integrand, rtol, PLAUSIBLE_RADIUS)
    scales, size = allocation.first_design(sensitivity, rtol)
    mixture = [centred_proposal(scales, len(trial.names)), *map(flat_proposal, events)]
    shares = [Share(integrand, proposal, mixture) for proposal in mixture]
    sizes = [size] + [allocation.event_size(event.rows, rtol) for event in events]
    sizes = allocation.affordable(sizes, max_draws - integrand.evaluations)
    sizes, is_pilot = sizes or [allocation.SMALLEST] * len(shares), True
    while sizes:
        for share, size in zip(shares, sizes, strict=True):
            if size:
                share.add_lattice(size, rng)
        parts, log_scale = _in_common_units(shares)
        sizes, excess = allocation.next_sizes(shares, parts, rtol)
        if is_pilot and (events or any(sizes)):
            _adapt(shares, sizes, excess)
        sizes, is_pilot = allocation.affordable(sizes, max_draws - integrand.evaluations), False
    converged = max(excess[LEARNING], excess[ASSESSMENT]) <= 1
    replicates = parts.sum(axis=0)
    return summarise(
        trial.names, replicates, integrand.evaluations, converged, log_scale, _UNSEEN * rtol
    )


def _explore(integrand: Integrand, rtol: float, farthest: float) -> tuple[list[float], list[Event]]:
    with np.errstate(all="ignore"):
        found = survey(integrand, farthest)
        return found.sensitivity.tolist(), find_events(integrand, found, rtol)


def _adapt(shares: list[Share], sizes: list[int], excess: list[float]) -> None:
    """Reshape the proposals that did poorly in the pilot, and restart the shares they touch."""
    integrand = shares[0].integrand
    before = [share.proposal for share in shares]
    mixture = before.copy()
    worst = max(LEARNING, ASSESSMENT, key=excess.__getitem__)
    if sizes[0] and excess[worst] > 2.5:
        # So large an error comes from jumps, and needless width only multiplies it.
        scales = [at if at > 1.05 else 1.0 for at in shares[0].spreads(worst).tolist()]
        mixture[0] = centred_proposal([max(scales[0], 1.4), *scales[1:]], len(before[0].rows))
        sizes[0] = allocation.on_grid(0.6 * sizes[0])
    for index, share in enumerate(shares[1:], 1):
        own = share.estimates[share.proposal.rows[0]]
        if sizes[index] > 512 or standard_error(own) * REPLICATES >= _ROUGH * abs(own.sum()):
            with np.errstate(all="ignore"):
                mixture[index] = refit(integrand, share.proposal)
            sizes[index] = min(max(sizes[index], 256), 1024)
    if mixture == before:
        return
    for index, (share, proposal) in enumerate(zip(shares, mixture, strict=True)):
        fresh = Share(integrand, proposal, mixture)
        if proposal is not share.proposal or fresh.rivals != share.rivals:
            shares[index], sizes[index] = fresh, sizes[index] or round(share.size)


def _in_common_units(shares: list[Share]) -> tuple[Array, float]:
    """Return the shares as plain numbers, but the wrong-sign MSE in units of exp(log scale)."""
    parts = np.array([share.estimates for share in shares])
    seen = [share.proposal.log_scale for share in shares if share.estimates[WRONG_SIGN].any()]
    unit = max(seen, default=0.0)
    for part, share in zip(parts[1:], shares[1:], strict=True):
        log_scale = share.proposal.log_scale
        part *= math.exp(log_scale)
        part[WRONG_SIGN] = share.estimates[WRONG_SIGN] * math.exp(min(log_scale - unit, 0))
    return parts, unit
