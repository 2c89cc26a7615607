"""Risks as integrals over a mixture: one proposal for typical data, and one for each rare event."""

import math

import numpy as np

from repairkit.risk import allocation
from repairkit.risk.adaptation import adapt
from repairkit.risk.event_shape import flat_proposal
from repairkit.risk.integrand import Integrand
from repairkit.risk.proposal import centred_proposal
from repairkit.risk.ray_search import QUICK, find_events
from repairkit.risk.result import Risk, summarise
from repairkit.risk.scouting import survey
from repairkit.risk.share import Share
from repairkit.risk.trial import ASSESSMENT, LEARNING, WRONG_SIGN, Trial
from repairkit.validation import Array

#: What the search passes over can move an MSE by this share of rtol, so no error is put lower.
_UNSEEN = 0.02


def integrate_risk(trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator) -> Risk:
    """Find the rare events, run a pilot, and add lattices until both MSEs reach ``rtol``."""
    integrand = Integrand(trial)
    found = survey(integrand)
    events = find_events(integrand, found, rtol, QUICK)
    scales, size = allocation.first_design(found, rtol)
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
        if is_pilot:
            shares, sizes = adapt(shares, sizes, excess, found, events, rtol)
        sizes, is_pilot = allocation.affordable(sizes, max_draws - integrand.evaluations), False
    converged = max(excess[LEARNING], excess[ASSESSMENT]) <= 1
    replicates = parts.sum(axis=0)
    return summarise(
        trial.names, replicates, integrand.evaluations, converged, log_scale, _UNSEEN * rtol
    )


def _in_common_units(shares: list[Share]) -> tuple[Array, float]:
    """Return the shares as plain numbers, but the wrong-sign MSE in units of exp(log scale)."""
    parts = np.array([share.estimates for share in shares])
    seen = [share.proposal.log_scale for share in shares if share.estimates[WRONG_SIGN].any()]
    unit = max(seen, default=0.0)
    for part, share in zip(parts, shares, strict=True):
        log_scale = share.proposal.log_scale
        part *= math.exp(log_scale)
        part[WRONG_SIGN] = share.estimates[WRONG_SIGN] * math.exp(min(log_scale - unit, 0))
    return parts, unit
