"""After the pilot: reshape the proposals that did poorly."""

import math
from dataclasses import replace

from repairkit.risk import allocation
from repairkit.risk.event_shape import fit_proposals
from repairkit.risk.proposal import Proposal, centred_proposal
from repairkit.risk.ray_search import THOROUGH, UNDERFLOW, Event, find_events
from repairkit.risk.result import standard_error
from repairkit.risk.scouting import Survey
from repairkit.risk.share import REPLICATES, Share
from repairkit.risk.trial import ASSESSMENT, HARM, LEARNING, WRONG_SIGN

#: Past a flat boundary that faces the origin, the relative error times the size is about 1. Above
#: this an event is fitted, and sooner if it would otherwise need a large lattice.
_ROUGH, _ROUGH_IF_COSTLY = 8.0, 1.5
#: Replicates that differ by such a ratio rest on a handful of points each.
_THIN = {LEARNING: 0.6, ASSESSMENT: 0.6, HARM: 0.1, WRONG_SIGN: 0.1}
#: If a refit gains this much log density, the rays were a poor guide to that figure's events.
_SURPRISE = 8.0


def adapt(
    shares: list[Share],
    sizes: list[int],
    excess: list[float],
    found: Survey,
    events: list[Event],
    rtol: float,
) -> tuple[list[Share], list[int]]:
    """Return the shares to go on with, and their next sizes. Those that change start afresh."""
    integrand = shares[0].integrand
    thin = _thin_events(shares[0], found, events)
    if not (thin or events or sizes[0]):
        return shares, sizes
    main, main_size = _main_proposal(shares[0], sizes[0], excess)
    plan: dict[Proposal, int] = {}
    unfitted, surprising = thin, set()
    for event, share, size in zip(events, shares[1:], sizes[1:], strict=True):
        if _roughness(share) >= (_ROUGH_IF_COSTLY if size > 512 else _ROUGH):
            unfitted.append(event)
        else:
            plan[share.proposal] = size
    for event in unfitted:
        for fitted in fit_proposals(integrand, event):
            _admit(fitted, plan)
            if fitted.log_scale > event.log_density + _SURPRISE:
                surprising.update(fitted.rows)
    for event in find_events(integrand, found, rtol, THOROUGH) if surprising else ():
        known = [at for at in unfitted + events if math.dist(at.point, event.point) < 0.5]
        if rows := surprising.intersection(event.rows).difference(*(at.rows for at in known)):
            for fitted in fit_proposals(integrand, replace(event, rows=sorted(rows))):
                _admit(fitted, plan)
    # A fitted proposal may take over what made the main one err, so that needs a second look.
    is_relieved = any(each.has_long_tails and each.rows[0] <= ASSESSMENT for each in plan)
    plan = {main: min(main_size, 512) if is_relieved else main_size} | plan

    mixture, earlier = list(plan), {share.proposal: share for share in shares}
    going_on = [earlier.get(each) or Share(integrand, each, mixture) for each in mixture]
    for share in going_on:
        pilot_size = round(share.size)
        share.join(mixture)
        if not (share.size or plan[share.proposal]):
            plan[share.proposal] = pilot_size
    return going_on, list(plan.values())


def _thin_events(main: Share, found: Survey, events: list[Event]) -> list[Event]:
    """Return events for the figures that the survey met and the pilot all but missed."""
    served = {row for event in events for row in event.rows}
    estimates, best = main.estimates.tolist(), found.best.tolist()
    thin = []
    for row, ratio in _THIN.items():
        is_scarce = min(estimates[row]) <= ratio * max(estimates[row])
        if is_scarce and row not in served and best[row] > UNDERFLOW:
            index = found.scores[row].argmax()
            point = found.points[:, index]
            thin.append(Event(point, math.hypot(*point), found.log_density[index], [row]))
    return thin


def _main_proposal(main: Share, size: int, excess: list[float]) -> tuple[Proposal, int]:
    worst = max(LEARNING, ASSESSMENT, key=excess.__getitem__)
    if not size or excess[worst] < 2.5:
        return main.proposal, size
    # So large an error comes from jumps, and needless width only multiplies it.
    scales = [min(at, 2.0) if at > 1.05 else 1.0 for at in main.spreads(worst).tolist()]
    scales[0] = max(scales[0], 1.4)
    return centred_proposal(scales, len(main.estimates)), allocation.on_grid(0.6 * size)


def _roughness(share: Share) -> float:
    served = share.estimates[share.proposal.rows]
    means = abs(served.sum(axis=1)) / REPLICATES
    # A mean of 0 missed the event, and a huge one has capped weights, which only look even.
    if not 0 < means.min() <= means.max() < 1e100:
        return math.inf
    return float((standard_error(served) / means).max() * share.size)


def _admit(fitted: Proposal, plan: dict[Proposal, int]) -> None:
    """Add a proposal to the plan, unless its twin is there."""
    for other in plan:
        is_near = other.covers(fitted.centre) and fitted.covers(other.centre)
        if is_near and set(fitted.rows) <= set(other.rows):
            return
    plan[fitted] = 512 if fitted.rows[0] <= ASSESSMENT else 256
