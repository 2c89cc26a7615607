"""Between rounds: reshape the proposals that did poorly.

The constants here are judgements. `benchmarks.error_bars` checks the errors that they lead to.
"""

import math

import numpy as np

from repairkit.risk.event_proposal import fit_events
from repairkit.risk.lattice_sizes import first_size, usual_size
from repairkit.risk.mixture_component import Component
from repairkit.risk.proposal import REPLICATES, Proposal
from repairkit.risk.ray_search import SAFE, UNDERFLOW, Event
from repairkit.risk.result import standard_error
from repairkit.risk.survey import Survey

#: Past a flat boundary that faces the origin, the relative error times the size is about 1. Above
#: the first figure an event is fitted, and above the second if it would need a large lattice.
_ROUGH, _ROUGH_IF_COSTLY = 8.0, 1.5
#: The first size of a fitted proposal for an MSE. One for another figure gets half.
_FITTED_SIZE = 512
#: If the least replicate is under this share of the largest, each rests on a handful of points.
_THIN = {"learning": 0.6, "assessment": 0.6, "chance": 0.1, "log_tail": 0.1}
#: The log of how far a surveyed loss must pass the pilot's largest, and the log density above which
#: a ray's point counts: 8 standard deviations. Further out, polynomial losses would pass it too.
_UNMET, _WITHIN_REACH = 1.5, -32.5
#: A lattice of this size is worth crowding. It then does as well as one 1/0.6 times as large.
_CROWDED_SIZE, _CROWDED_SHARE = 1448, 0.6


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
    unfitted = _thin_events(components[0], found, events) + _unmet_events(components, found, rtol)
    if not (unfitted or events):
        return components, sizes
    main, main_size = components[0].proposal, sizes[0]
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


def crowd(components: list[Component], sizes: list[int], excess: dict[int, float]) -> list[int]:
    """Crowd the points of each component that needs a large lattice, and return the new sizes."""
    sizes = list(sizes)
    for index, component in enumerate(components):
        if sizes[index] < _CROWDED_SIZE or component.is_crowded or not component.size:
            continue
        if rows := excess.keys() & component.proposal.rows:
            component.crowd(max(rows, key=excess.__getitem__))
        if component.bends:
            component.size *= _CROWDED_SHARE
            sizes[index] = usual_size(_CROWDED_SHARE * sizes[index])
    return sizes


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


def _unmet_events(components: list[Component], found: Survey, rtol: float) -> list[Event]:
    """Return an event for each MSE of which the survey met a far larger loss than the pilot did."""
    unmet = []
    for row in components[0].integrand.precise:
        largest = max(each.largest_loss(row) for each in components if row in each.proposal.rows)
        is_unmet = found.log_loss[row] > math.log(largest + 1e-300) + _UNMET
        is_unmet &= (found.log_density > _WITHIN_REACH) | found.is_scout
        if is_unmet.any():
            index = np.where(is_unmet, found.scores[row], -np.inf).argmax()
            at_best = found.scores[row, index] - SAFE * found.log_density[index]
            # What only a scout met is narrow, so it may begin far nearer than where it was met.
            if found.is_scout[index] or at_best > found.best[row] + math.log(rtol):
                unmet.append(Event(found.points[:, index], found.log_density[index], [row]))
    return unmet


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
