"""After the pilot: reshape the proposals that did poorly."""

import math
from dataclasses import replace

from repairkit.risk import allocation
from repairkit.risk.event_shape import flat_proposal, refit
from repairkit.risk.proposal import Proposal, centred_proposal
from repairkit.risk.ray_search import THOROUGH, find_events
from repairkit.risk.result import standard_error
from repairkit.risk.scouting import Survey
from repairkit.risk.share import REPLICATES, Share
from repairkit.risk.trial import ASSESSMENT, LEARNING

#: Past a flat boundary the relative error is about 2/size. Above this over size, it is not flat.
_ROUGH = 8.0
#: If a refit gains this much log density, the rays were a poor guide to that figure's events.
_SURPRISE = 8.0
#: An event that is this much less likely than another of the same figure adds nothing.
_NEGLIGIBLE = 15.0


def adapt(
    shares: list[Share], sizes: list[int], excess: list[float], found: Survey, rtol: float
) -> tuple[list[Share], list[int]]:
    """Return the shares to go on with, and their next sizes. Those that change start afresh."""
    integrand = shares[0].integrand
    plan = dict([_main_proposal(shares[0], sizes[0], excess)])
    surprising: set[int] = set()
    for share, size in zip(shares[1:], sizes[1:], strict=True):
        if size <= 512 and not _is_rough(share):
            plan[share.proposal] = size
            continue
        for fitted in refit(integrand, share.proposal):
            plan[fitted] = min(max(size, 256), 1024)
            if fitted.log_scale > share.proposal.log_scale + _SURPRISE:
                surprising.update(fitted.rows)
    for event in find_events(integrand, found, rtol, THOROUGH) if surprising else ():
        if rows := [row for row in event.rows if row in surprising]:
            for fitted in refit(integrand, flat_proposal(replace(event, rows=rows))):
                if _is_new(fitted, list(plan)[1:]):
                    plan[fitted] = 256

    mixture, earlier = list(plan), {share.proposal: share for share in shares}
    going_on = []
    for proposal in mixture:
        share, before = Share(integrand, proposal, mixture), earlier.get(proposal)
        if before and before.rivals == share.rivals:
            share = before
        elif before:
            plan[proposal] = plan[proposal] or round(before.size)
        going_on.append(share)
    return going_on, list(plan.values())


def _main_proposal(main: Share, size: int, excess: list[float]) -> tuple[Proposal, int]:
    worst = max(LEARNING, ASSESSMENT, key=excess.__getitem__)
    if not size or excess[worst] < 2.5:
        return main.proposal, size
    # So large an error comes from jumps, and needless width only multiplies it.
    scales = [min(at, 2.0) if at > 1.05 else 1.0 for at in main.spreads(worst).tolist()]
    scales[0] = max(scales[0], 1.4)
    return centred_proposal(scales, len(main.estimates)), allocation.on_grid(0.6 * size)


def _is_rough(share: Share) -> bool:
    served = share.estimates[share.proposal.rows]
    means = abs(served.sum(axis=1)) / REPLICATES
    return bool((standard_error(served) * share.size >= _ROUGH * means).any())


def _is_new(fitted: Proposal, others: list[Proposal]) -> bool:
    return not any(
        set(fitted.rows) <= set(other.rows)
        and (
            math.dist(fitted.centre, other.centre) < 2
            or fitted.log_scale < other.log_scale - _NEGLIGIBLE
        )
        for other in others
    )
