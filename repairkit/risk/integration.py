"""Risks as integrals over a mixture: one proposal for typical data, and one for each rare event."""

import math
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np

from repairkit.risk.event_proposal import flat_proposal
from repairkit.risk.heavy_tails import PoleWatch
from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice_sizes import SMALLEST, affordable, event_size, first_design, next_sizes
from repairkit.risk.mixture_component import BATCH, Batch, Component
from repairkit.risk.proposal import REPLICATES, centred_proposal
from repairkit.risk.ray_search import QUICK, find_events
from repairkit.risk.refitting import crowd, refit
from repairkit.risk.result import UNSEEN, Risk, status_of, summarise
from repairkit.risk.survey import survey
from repairkit.risk.tally import add_up
from repairkit.risk.trial import Trial


def integrate_risk(trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator) -> Risk:
    """Find the rare events, run a pilot, and add lattices until both MSEs reach ``rtol``."""
    integrand = Integrand(trial)
    found, poles = survey(integrand), PoleWatch(integrand)
    events = find_events(integrand, found, rtol, QUICK)
    scales, size = first_design(integrand, found, rtol)
    mixture = [centred_proposal(scales, len(trial.figures)), *map(flat_proposal, events)]
    components = [Component(integrand, proposal, mixture) for proposal in mixture]
    sizes = [size] + [event_size(bool({*at.rows} & {*integrand.tails}), rtol) for at in events]
    sizes = affordable(sizes, max_draws - integrand.evaluations) or [SMALLEST] * len(sizes)
    is_pilot = True
    while sizes:
        for batches in _in_groups(components, sizes, rng):
            _evaluate(integrand, batches, poles)
        tally = add_up(components, integrand.tails)
        sizes, excess = next_sizes(components, tally, rtol)
        poles.examine(max_draws)
        if poles.reason:
            break
        if is_pilot:
            components, sizes = refit(components, sizes, excess, found, events, rtol)
        sizes = crowd(components, sizes, excess)
        sizes, is_pilot = affordable(sizes, max_draws - integrand.evaluations), False
    least = np.full(len(trial.figures), UNSEEN * rtol)
    # Replicates of a chance near 1 often agree, though each point that they lack could differ.
    least[trial.rows("chance")] += 1 / (REPLICATES * components[0].size)
    errors = np.maximum(tally.errors, least * np.abs(tally.means)).tolist()
    figures = summarise(trial, tally.replicates, (tally.means, errors), tally.log_units)
    converged = not poles.suspects and all(ratio <= 1 for ratio in excess.values())
    status = status_of(converged, poles.reason)
    return Risk(*figures, integrand.evaluations, status, poles.reason)


def _in_groups(
    components: list[Component], sizes: list[int], rng: np.random.Generator
) -> Iterator[list[Batch]]:
    """Yield the batches of the next lattices. Small ones go together, to save calls."""
    group: list[Batch] = []
    for component, size in zip(components, sizes, strict=True):
        for batch in component.batches(size, rng) if size else ():
            if group and sum(len(each.log_weights) for each in (*group, batch)) > BATCH:
                yield group
                group = []
            group.append(batch)
    yield group


def _evaluate(integrand: Integrand, batches: list[Batch], poles: PoleWatch) -> None:
    """Run the rules on some batches at once, and hand each component its losses."""
    points = batches[0].points
    if len(batches) > 1:
        points = np.concatenate([batch.points for batch in batches], axis=1)
    # Far out, a rule may overflow on data that it would never meet.
    with nullcontext() if batches[-1].component.proposal.is_centred else np.errstate(all="ignore"):
        losses, log_density = integrand(points)
        totals = losses.sum(axis=1).tolist()
        if not math.isfinite(sum(totals)):
            evidence = integrand.trial.policy.from_points(points)[0]
            integrand.settle_undefined(evidence, losses, log_density)
            totals = losses.sum(axis=1).tolist()
        poles.inspect(points, losses, totals)
        end = 0
        for batch in batches:
            start, end = end, end + len(batch.log_weights)
            batch.component.absorb(batch, losses[:, start:end], log_density[start:end])
