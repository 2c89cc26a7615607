"""Risks as integrals over a mixture: one proposal for typical data, and one for each rare event."""

import math

import numpy as np

from repairkit.risk.event_proposal import flat_proposal
from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice_sizes import SMALLEST, affordable, event_size, first_design, next_sizes
from repairkit.risk.mixture_component import Component
from repairkit.risk.proposal import centred_proposal
from repairkit.risk.ray_search import QUICK, find_events
from repairkit.risk.refitting import refit
from repairkit.risk.result import UNSEEN, Risk, Status, summarise
from repairkit.risk.survey import survey
from repairkit.risk.trial import Trial
from repairkit.validation import Array


def integrate_risk(trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator) -> Risk:
    """Find the rare events, run a pilot, and add lattices until both MSEs reach ``rtol``."""
    integrand = Integrand(trial)
    found = survey(integrand)
    events = find_events(integrand, found, rtol, QUICK)
    scales, size = first_design(integrand, found, rtol)
    mixture = [centred_proposal(scales, len(trial.figures)), *map(flat_proposal, events)]
    components = [Component(integrand, proposal, mixture) for proposal in mixture]
    sizes = [size] + [event_size(bool({*at.rows} & {*integrand.tails}), rtol) for at in events]
    sizes = affordable(sizes, max_draws - integrand.evaluations) or [SMALLEST] * len(sizes)
    is_pilot = True
    while sizes:
        for component, size in zip(components, sizes, strict=True):
            if size:
                component.add_lattice(size, rng)
        parts, log_units = _in_common_units(components, integrand.tails)
        sizes, excess = next_sizes(components, parts, rtol)
        if is_pilot:
            components, sizes = refit(components, sizes, excess, found, events, rtol)
        sizes, is_pilot = affordable(sizes, max_draws - integrand.evaluations), False
    status: Status = "ok" if all(ratio <= 1 for ratio in excess.values()) else "max_draws"
    replicates = parts.sum(axis=0)
    return summarise(trial, replicates, integrand.evaluations, status, log_units, UNSEEN * rtol)


def _in_common_units(components: list[Component], tails: list[int]) -> tuple[Array, Array]:
    """Return the components' estimates, and each row's log unit, which is 0 but for the tails."""
    parts = np.array([each.estimates * math.exp(each.proposal.log_scale) for each in components])
    log_units = np.zeros(parts.shape[1])
    for row in tails:
        scales = [each.proposal.log_scale for each in components if each.estimates[row].any()]
        log_units[row] = unit = max(scales, default=0.0)
        for part, each in zip(parts, components, strict=True):
            part[row] = each.estimates[row] * math.exp(min(each.proposal.log_scale - unit, 0))
    return parts, log_units
