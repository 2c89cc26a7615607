"""Figures averaged over a prior on the state."""

import math
from itertools import product
from typing import TypeAlias

import numpy as np

from repairkit.evaluation.grid.priors import EDGE, Prior, quantiles
from repairkit.risk import Risk, Trial, estimate_risk
from repairkit.risk.estimate import LEAST_MAX_DRAWS
from repairkit.risk.lattice import generating_vector, prime_at_most
from repairkit.risk.result import mean_and_error, summarise
from repairkit.validation import Array

#: For each tail of a prior, its field and the risks at `_TAIL_CHANCES`.
_Tails: TypeAlias = list[tuple[str, list[Risk]]]

_REPLICATES, _FIRST_STATES = 8, 17
#: The errors of the first round's 136 states average down twelvefold, so each may be this coarse.
_COARSENING = 5
#: A prior's tails are inspected where they hold these chances. Chance × risk must at least halve
#: from one to the other. For h² under Student's t, that takes 2.2 degrees of freedom.
_TAIL_CHANCES = np.array([1e-9, 1e-12])
#: Chance × risk below this share of the Bayes risk is no evidence of a heavy tail.
_NEGLIGIBLE = 1e-9
#: That comparison needs only the size of each risk.
_TAIL_RTOL = 0.1


def bayes_risk(trial: Trial, prior: Prior, rtol: float, max_draws: int, seed: int) -> Risk:
    """Integrate over the prior on shifted lattices of states, which grow until ``rtol`` is met."""
    governed = [trial.names[row] for row in trial.rows("learning", "assessment")]
    tails = _risks_in_tails(trial, prior, max_draws, seed)
    size, draws = _FIRST_STATES, sum(risk.draws for _, pair in tails for risk in pair)
    while True:
        # Neither generator depends on the rules, so pipelines meet the same states and draws.
        rng = np.random.default_rng([seed, size])
        states, weights = _lattice_of_states(prior, size, rng)
        cap = max((max_draws - draws) // len(states), LEAST_MAX_DRAWS)
        risks = [
            estimate_risk(
                trial.at(trial.scenario.replace(**state)),
                rtol=min(_COARSENING * rtol, math.sqrt(rtol)),
                max_draws=cap,
                random_state=own_rng,
            )
            for state, own_rng in zip(states, rng.spawn(len(states)), strict=True)
        ]
        spent = sum(risk.draws for risk in risks)
        draws += spent
        figures, replicates = _average(trial, risks, weights)
        reasons = [risk.reason for risk in risks if risk.status == "unresolved"]
        if reason := next(iter(reasons), "") or _heavy_tail(tails, figures, governed):
            return Risk(figures, replicates, draws, "unresolved", reason)
        # No search is made for a narrow peak among the states, so the status is never "ok".
        if all(figures[f"{name}_se"] <= rtol * figures[name] for name in governed):
            return Risk(figures, replicates, draws, "sampled")
        if draws + 2 * spent > max_draws:
            return Risk(figures, replicates, draws, "max_draws")
        size = prime_at_most(2 * size)


def _risks_in_tails(trial: Trial, prior: Prior, max_draws: int, seed: int) -> _Tails:
    """Measure both tails of each field, with the other fields at their medians."""
    cap = max(max_draws // (_REPLICATES * _FIRST_STATES), LEAST_MAX_DRAWS)

    def risk_at(field: str, value: float) -> Risk:
        moved = trial.at(trial.scenario.replace(**{field: value}))
        return estimate_risk(moved, rtol=_TAIL_RTOL, max_draws=cap, random_state=seed)

    return [
        (field, [risk_at(field, value) for value in quantiles(prior[field], chances)])
        for field in sorted(prior)
        for chances in (_TAIL_CHANCES, 1 - _TAIL_CHANCES)
    ]


def _heavy_tail(tails: _Tails, figures: dict[str, float], governed: list[str]) -> str:
    """Return why an MSE has no mean under the prior, or an empty string."""
    for (field, risks), name in product(tails, governed):
        near, far = _TAIL_CHANCES * [risk.figures[name] for risk in risks]
        if far > max(near / 2, _NEGLIGIBLE * figures[name]):
            return (
                f"{name} is infinite, or too heavy-tailed to resolve: it grows about as fast as "
                f"the prior on {field} falls off, or faster."
            )
    return ""


def _lattice_of_states(
    prior: Prior, size: int, rng: np.random.Generator
) -> tuple[list[dict[str, float]], Array]:
    """Return the states of all replicates, and their weights with a row for each replicate."""
    steps = generating_vector(size, len(prior))[:, None, None] * np.arange(size)
    angles = 2 * np.pi * ((steps + rng.random((len(prior), _REPLICATES, 1))) % 1)
    # Sidi's map crowds points into the tails, where a risk may grow without bound.
    chances = np.clip((angles - np.sin(angles)) / (2 * np.pi), EDGE, 1 - EDGE)
    weights = np.prod(1 - np.cos(angles), axis=0)
    names = sorted(prior)
    columns = [quantiles(prior[name], at.ravel()) for name, at in zip(names, chances, strict=True)]
    states = [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
    return states, weights / weights.sum(axis=1, keepdims=True)


def _average(
    trial: Trial, risks: list[Risk], weights: Array
) -> tuple[dict[str, float], dict[str, Array]]:
    values = np.array([[risk.figures[name] for risk in risks] for name in trial.names])
    units = np.zeros(len(values))
    for row in trial.rows("log_tail"):
        # A logarithm is averaged in units of its largest value, which may be that of no event.
        units[row] = np.nan_to_num(values[row].max(), neginf=0.0)
        values[row] = np.exp(values[row] - units[row])
    replicates = np.vecdot(values.reshape(-1, *weights.shape), weights)
    return summarise(trial, replicates, mean_and_error(replicates), units.tolist())
