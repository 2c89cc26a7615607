"""Run a decision rule on many simulated experiments at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from repairkit.model.scenario import Scenario
from repairkit.policies.batched_rule import BatchedRule
from repairkit.policies.history import Counts, History, RowSummary
from repairkit.policies.noise import CHEAP, Indices, StepNoise
from repairkit.policies.query import name_rule
from repairkit.validation import Array, Values, check_count


class Channel(Protocol):
    """Answers the queries to one channel."""

    def answer(self, paths: Indices, count: Array, dose: Values) -> RowSummary:
        """Return ``count`` draws at ``dose`` for each of the experiments numbered ``paths``."""


@dataclass
class _GaussianChannel:
    """``state`` holds the coefficient and the noise's deviation, for each experiment."""

    number: int
    state: Array
    noise: StepNoise

    def answer(self, paths: Indices, count: Array, dose: Values) -> RowSummary:
        coef, sd = self.state.take(paths, axis=1)
        if self.number == CHEAP:
            return RowSummary(0.0, 0.0, sd * sd * self.noise.energy(self.number, count))
        weight = count * dose**2
        error = sd * self.noise.score(self.number, len(paths)) * (count > 0)
        energy = sd * sd * self.noise.energy(self.number, count - 1)
        return RowSummary(weight, np.sqrt(weight) * coef + error, energy)


def true_state(scenario: Scenario) -> Array:
    """Return the column of c, √τ, θ and √V."""
    return np.array([[scenario.c], [scenario.tau**0.5], [scenario.theta], [scenario.variance**0.5]])


def simulate(
    rule: BatchedRule,
    max_steps: int,
    scenario: Scenario,
    states: Array,
    noise: StepNoise,
    may_cut_short: bool = False,
) -> History:
    """Run an experiment on a scenario's budget at each column of states, such as `true_state`."""
    caps, samples = (scenario.m, scenario.n, scenario.k), (states[:2], states[2:], states[2:])
    start = History.empty(states.shape[1], caps, scenario.bounds, noise.rng, scenario.reference)
    channels = [_GaussianChannel(number, state, noise) for number, state in enumerate(samples)]
    return run_rule(rule, max_steps, start, channels, noise.begin_step, may_cut_short=may_cut_short)


def run_rule(
    rule: BatchedRule,
    max_steps: int,
    start: History,
    channels: Sequence[Channel],
    begin_step: Callable[[History, Indices], None] | None = None,
    *,
    may_cut_short: bool = False,
) -> History:
    """Return the history of each experiment where it stopped.

    One that needs more than ``max_steps`` queries is an error, unless ``may_cut_short``.
    """
    max_steps = check_count("max_steps", max_steps, at_least=1)
    history, paths, ended = start, np.arange(start.size), np.empty_like(start.totals)
    while True:
        counts, dose, memory = rule(history)
        history = replace(history, memory=memory)
        goes_on = counts.observational + counts.cheap + counts.diagnostic > 0
        if may_cut_short and history.step == max_steps:
            goes_on[:] = False
        if not goes_on.all():
            stopped, kept = np.flatnonzero(~goes_on), np.flatnonzero(goes_on)
            ended[..., paths[stopped]] = history.totals.take(stopped, axis=-1)
            if not len(kept):
                break
            history, paths, dose = history.select(kept), paths[kept], dose[kept]
            counts = Counts(*(count[kept] for count in counts))
        if history.step == max_steps:
            raise ValueError(
                f"{name_rule(rule.rule)} did not finish within max_steps={max_steps} queries, in "
                f"{history.size} of {start.size} draws. Make it stop, ask for blocks of draws, or "
                "raise max_steps."
            )
        if begin_step:
            begin_step(history, paths)
        doses: list[Values] = [1.0, 0.0, dose]
        blocks = [
            channel.answer(paths, count, x) if count.any() else None
            for channel, count, x in zip(channels, counts, doses, strict=True)
        ]
        history = history.after(counts, blocks, step=history.step + 1)
    history = replace(start, totals=ended)
    history.require_variances(f"{name_rule(rule.rule)} stopped with")
    return history
