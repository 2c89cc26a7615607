"""After the pilot: reshape the proposals that did poorly.

The constants here are judgements. `benchmarks.error_bars` checks the errors that they lead to.
"""

import math

from repairkit.risk.event_proposal import fit_events
from repairkit.risk.lattice_sizes import first_size, usual_size
from repairkit.risk.mixture_component import Component
from repairkit.risk.proposal import REPLICATES, Proposal, centred_proposal
from repairkit.risk.ray_search import UNDERFLOW, Event
from repairkit.risk.result import standard_error
from repairkit.risk.survey import Survey

#: Past a flat boundary that faces the origin, the relative error times the size is about 1. Above
#: the first figure an event is fitted, and above the second if it would need a large lattice.
_ROUGH, _ROUGH_IF_COSTLY = 8.0, 1.5
#: The first size of a fitted proposal for an MSE. One for another figure gets half.
_FITTED_SIZE = 512
#: If the least replicate is under this share of the largest, each rests on a handful of points.
_THIN = {"learning": 0.6, "assessment": 0.6, "chance": 0.1, "log_tail": 0.1}
#: A pilot that misses rtol by this factor has met jumps, whose error grows with needless width.
_JUMPY = 2.5


def refit(
    components: list[Component],
    sizes: list[int],
    excess: dict[int, float],
    found: Survey,
    events: list[Event],
    rtol: float,
) -> tuple[list[Component], list[int]]:
    """Return the components to go on with, and their next sizes. Changed ones start afresh."""
    integrand = components[0].integrand
    unfitted = _thin_events(components[0], found, events)
    if not (unfitted or events or sizes[0]):
        return components, sizes
    main, main_size = _main_proposal(components[0], sizes[0], excess)
    plan: dict[Proposal, int] = {}
    for event, component, size in zip(events, components[1:], sizes[1:], strict=True):
        if _roughness(component) >= (_ROUGH_IF_COSTLY if size > _FITTED_SIZE else _ROUGH):
            unfitted.append(event)
        else:
            plan[component.proposal] = size
    for proposal in fit_events(integrand, found, unfitted, events, rtol):
        if not any(_is_repeat(proposal, other) for other in plan):
            serves_mse = not excess.keys().isdisjoint(proposal.rows)
            plan[proposal] = first_size(_FITTED_SIZE if serves_mse else _FITTED_SIZE // 2, rtol)
            # It may take over what made the main proposal err, so that one waits to see.
            main_size = min(main_size, _FITTED_SIZE) if serves_mse else main_size
    plan = {main: main_size} | plan

    mixture, earlier = list(plan), {each.proposal: each for each in components}
    going_on = [earlier.get(each) or Component(integrand, each, mixture) for each in mixture]
    for component in going_on:
        pilot_size = round(component.size)
        component.join(mixture)
        if not (component.size or plan[component.proposal]):
            plan[component.proposal] = pilot_size
    return going_on, list(plan.values())


def _thin_events(main: Component, found: Survey, events: list[Event]) -> list[Event]:
    """Return events for the figures that the survey met and the pilot all but missed."""
    served = {row for event in events for row in event.rows}
    estimates, best = main.estimates.tolist(), found.best.tolist()
    thin = []
    for row, figure in enumerate(main.integrand.trial.figures):
        if figure.role not in _THIN or row in served or not best[row] > UNDERFLOW:
            continue
        if min(estimates[row]) <= _THIN[figure.role] * max(estimates[row]):
            index = found.scores[row].argmax()
            thin.append(Event(found.points[:, index], found.log_density[index], [row]))
    return thin


def _main_proposal(main: Component, size: int, excess: dict[int, float]) -> tuple[Proposal, int]:
    """Return the main proposal and its next size, narrowed to the losses if they jump."""
    if not size or max(excess.values(), default=0) < _JUMPY:
        return main.proposal, size
    spreads = main.spreads([row for row, ratio in excess.items() if ratio > 1]).tolist()
    # Never wider than the first design. The first axis stays wide enough to reach a wrong sign.
    scales = [min(spread, 2.0) if spread > 1.05 else 1.0 for spread in spreads]
    scales[0] = max(scales[0], 1.4)
    # The size was planned for the wider proposal.
    return centred_proposal(tuple(scales), len(main.estimates)), usual_size(0.6 * size)


def _roughness(component: Component) -> float:
    """Return the largest relative error of the figures that it serves, times its size."""
    served = component.estimates[component.proposal.rows]
    means = abs(served.sum(axis=1)) / REPLICATES
    # A mean of 0 missed the event. A huge one has hit the cap on weights, which makes them even.
    if not 0 < means.min() <= means.max() < 1e100:
        return math.inf
    return float((standard_error(served) / means).max() * component.size)


def _is_repeat(fitted: Proposal, other: Proposal) -> bool:
    is_near = other.covers(fitted.centre) and fitted.covers(other.centre)
    return is_near and set(fitted.rows) <= set(other.rows)
