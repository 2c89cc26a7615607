"""Adaptive sampling under hard caps."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.policies.base import Policy
from repairkit.policies.history import Counts, History, RowSummary
from repairkit.policies.live import LiveExperiment
from repairkit.policies.query import DecisionRule, name_rule, next_query
from repairkit.validation import Array, Seed, Values, check_count


class Channel(Protocol):
    """Answers the queries to one channel."""

    def answer(self, paths: NDArray[np.intp], count: Array, dose: Values) -> RowSummary:
        """Return ``count`` draws at ``dose`` for each of the experiments numbered ``paths``."""


@dataclass
class _GaussianChannel:
    coef: float
    variance: float
    rng: np.random.Generator

    def answer(self, paths: NDArray[np.intp], count: Array, dose: Values) -> RowSummary:
        weight = count * dose**2
        noise = math.sqrt(self.variance) * self.rng.standard_normal(len(paths)) * (count > 0)
        energy = self.variance * chi_square(count - 1, self.rng)
        return RowSummary(weight, np.sqrt(weight) * self.coef + noise, energy)


def chi_square(dof: Array, rng: np.random.Generator) -> Array:
    """Draw χ² variables, which are 0 where there is no degree of freedom."""
    return 2 * rng.standard_gamma(np.maximum(dof, 0) / 2)


class AdaptiveCapped(Policy):
    """Let a decision rule spend the budget step by step, and never exceed a cap on any path.

    The rule may choose doses, interleave the channels, randomise and stop. It sees a `History`
    and never the true state. With doses x and outcomes y, the evidence has M = Σxy/Σx² and
    k = Σx². It is marked adaptive, so its interval allows for the stopping.

    Parameters
    ----------
    rule : callable
        Maps the `History` of all running experiments to the next `Query`.
    max_steps : int, default=10_000
        A simulation refuses a rule that needs more queries than this.

    See Also
    --------
    StopWhenSignClear, StopWhenPrecise : Ready-made decision rules.
    Reservoir : The same law, simulated from data of the fixed design.

    Examples
    --------
    >>> from repairkit import Scenario
    >>> from repairkit.policies import Query
    >>> def half_dose(history):
    ...     return Query(observational=history.left.observational, diagnostic=10, dose=0.5)
    >>> evidence = AdaptiveCapped(half_dose).fit(Scenario(h=0.5, m=500, n=0, k=40)).sample()
    >>> print(evidence.k)
    10.0
    """

    def __init__(self, rule: DecisionRule, *, max_steps: int = 10_000) -> None:
        self.rule = rule
        self.max_steps = max_steps

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        scenario = self.scenario_
        start = History.empty(size, (scenario.m, scenario.n, scenario.k), scenario.bounds, rng)
        log = _GaussianChannel(scenario.c, scenario.tau, rng)
        experiment = _GaussianChannel(scenario.theta, scenario.variance, rng)
        return self._run(start, [log, experiment, experiment])

    def start(
        self,
        *,
        m: int,
        n: int,
        k: int,
        bounds: Bounds | None = None,
        reference: float | None = None,
        random_state: Seed = None,
    ) -> LiveExperiment:
        """Begin a real experiment under this rule.

        Parameters
        ----------
        m, n, k : int
            The caps on observational, cheap and diagnostic draws.
        bounds : Bounds, default=Bounds()
            What is declared.
        reference : float, optional
            b, the coefficient in use. By default ĉ, clipped to its bound.
        random_state : int or Generator, optional
            The seed of ``history.rng``.

        Returns
        -------
        LiveExperiment
        """
        return LiveExperiment(self.rule, (m, n, k), bounds, reference, random_state)

    def _run(self, start: History, channels: list[Channel]) -> Evidence:
        max_steps = check_count("max_steps", self.max_steps, at_least=1)
        history, paths, ended = start, np.arange(start.size), np.empty_like(start.totals)
        while True:
            counts, dose, memory = next_query(self.rule, history)
            history = replace(history, memory=memory)
            goes_on = counts.observational + counts.cheap + counts.diagnostic > 0
            if not goes_on.all():
                ended[..., paths[~goes_on]] = history.totals[..., ~goes_on]
                if not goes_on.any():
                    history = replace(start, totals=ended)
                    history.require_variances(f"{name_rule(self.rule)} stopped with")
                    return history.to_evidence()
                history, paths, dose = history.select(goes_on), paths[goes_on], dose[goes_on]
                counts = Counts(*(count[goes_on] for count in counts))
            if history.step == max_steps:
                raise ValueError(
                    f"{name_rule(self.rule)} did not finish within max_steps={max_steps} queries, "
                    f"in {history.size} of {start.size} draws. Make it stop, ask for blocks of "
                    "draws, or raise max_steps."
                )
            doses: list[Values] = [1.0, 0.0, dose]
            blocks = [
                channel.answer(paths, count, x) if count.any() else None
                for channel, count, x in zip(channels, counts, doses, strict=True)
            ]
            history = history.after(counts, blocks, step=history.step + 1)
