"""Figures averaged over a prior on the state."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from repairkit.evaluation.grid.situation import EDGE
from repairkit.risk import Risk, Trial, estimate_risk
from repairkit.risk.estimate import LEAST_MAX_DRAWS
from repairkit.risk.lattice import generating_vector, prime_at_most
from repairkit.risk.result import standard_error
from repairkit.validation import Array

#: A frozen scipy distribution for each of some fields of the state. They are independent.
Prior: TypeAlias = Mapping[str, Any]

_REPLICATES, _FIRST_STATES = 8, 17
#: The errors of the first round's 136 states average down twelvefold, so each may be this coarse.
_COARSENING = 5


def bayes_risk(trial: Trial, prior: Prior, rtol: float, max_draws: int, seed: int) -> Risk:
    """Integrate over the prior on shifted lattices of states, which grow until ``rtol`` is met."""
    size, draws = _FIRST_STATES, 0
    governed = [trial.names[row] for row in trial.rows("learning", "assessment")]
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
        if reason := next((risk.reason for risk in risks if risk.status == "unresolved"), ""):
            return Risk(figures, replicates, draws, "unresolved", reason)
        # No search is made for a narrow peak among the states, so the status is never "ok".
        if all(figures[f"{name}_se"] <= rtol * figures[name] for name in governed):
            return Risk(figures, replicates, draws, "sampled")
        if draws + 2 * spent > max_draws:
            return Risk(figures, replicates, draws, "max_draws")
        size = prime_at_most(2 * size)


def _lattice_of_states(
    prior: Prior, size: int, rng: np.random.Generator
) -> tuple[list[dict[str, float]], Array]:
    """Return the states of all replicates, and their weights with a row for each replicate."""
    steps = generating_vector(size, len(prior))[:, None, None] * np.arange(size)
    angles = 2 * np.pi * ((steps + rng.random((len(prior), _REPLICATES, 1))) % 1)
    # Sidi's map crowds points into the tails, where a risk may grow without bound.
    quantiles = np.clip((angles - np.sin(angles)) / (2 * np.pi), EDGE, 1 - EDGE)
    weights = np.prod(1 - np.cos(angles), axis=0)
    names = sorted(prior)
    columns = [
        prior[name].ppf(at.ravel()).tolist() for name, at in zip(names, quantiles, strict=True)
    ]
    states = [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
    return states, weights / weights.sum(axis=1, keepdims=True)


def _average(
    trial: Trial, risks: list[Risk], weights: Array
) -> tuple[dict[str, float], dict[str, Array]]:
    figures, replicates = {}, {}
    for figure in trial.figures:
        name = figure.name
        values = np.reshape([risk.figures[name] for risk in risks], weights.shape)
        if figure.role == "log_tail":
            logs = special.logsumexp(values, b=weights, axis=1)
            mean = float(special.logsumexp(logs) - math.log(_REPLICATES))
            error = standard_error(np.exp(logs - mean)) if mean > -math.inf else math.nan
        else:
            replicates[name] = np.vecdot(values, weights)
            mean, error = float(replicates[name].mean()), standard_error(replicates[name])
        figures[name], figures[f"{name}_se"] = mean, float(error)
    return figures, replicates
