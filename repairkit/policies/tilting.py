"""Adaptive experiments drawn from other states than the true one, and their likelihood ratios.

Whatever the decision rule, the likelihood of a stopped experiment depends only on its running sums
(Wald). So a rare event can be drawn from a state where it is common, and weighted back.

A tilt is a column of four numbers. For the log and then for the experiment, it holds the shift of
the coefficient in noise deviations, and the relative change of the noise variance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.fixed_design import FixedDesign, fixed_design
from repairkit.model.scenario import Scenario
from repairkit.policies.batched_rule import BatchedRule
from repairkit.policies.history import History
from repairkit.policies.noise import EvenNoise, Indices, NoNoise, StepNoise
from repairkit.policies.randomised import add_random_normals
from repairkit.policies.simulation import simulate, true_state
from repairkit.validation import Array, Seed, Values, check_generator

#: A ladder of tilts runs from 4 standard errors of the whole budget to 4 of a single draw. At this
#: ratio some rung is within one standard error of any event that is under 6 of them away.
_LADDER_ENDS, _LADDER_RATIO = 4.0, 1.4
#: A fitted variance stays above the first share of the true one, since a few draws can show almost
#: 0. The search stays above the second, which is still clear of rounding.
_LEAST_VARIANCE, _LEAST_SEARCHED_VARIANCE = 0.05, 1e-6
#: The fixed mixture of `weighted_draws`. It moves θ by these multiples of −h: to where a gate
#: abstains, where the sign turns, and to the mirror image from which a rule stops wrongly.
_BIAS_MULTIPLES = np.array([-1, 0.5, 1, 1.3, 1.6, 2])
#: It also moves M − ĉ and V̂ − τ̂ by this many standard errors, and keeps this share untilted.
_NEAR_RADIUS, _UNTILTED_SHARE = 2.7, 0.35
#: Experiments simulated at once. More would spill out of the processor's cache.
_CHUNK = 2**14


@dataclass(frozen=True)
class Tilting:
    """A decision rule at one scenario, in the form that the risk engine asks for."""

    rule: BatchedRule
    max_steps: int
    scenario: Scenario
    #: How many normal variables the evidence carries for randomised learners and assessors.
    n_random: int = 0

    n_axes = Scenario.n_axes

    @property
    def has_coins(self) -> bool:
        """Whether some rule has used randomness of its own, which no tilt reaches."""
        return self.rule.has_randomised or self.n_random > 0

    def tilts_at(self, points: Array) -> Array:
        """Return the states whose typical data are the fixed design's at these points."""
        (log, mean, tau, variance), _ = self._design.from_points(points)
        sds = self._truth[1::2]
        tau, variance = np.maximum([tau, variance], _LEAST_SEARCHED_VARIANCE) - 1
        return np.array([log / sds[0], tau, mean / sds[1], variance])

    def noiseless(self, points: Array) -> tuple[Evidence, Array]:
        """Return each point's noiseless experiment, and its log(true / tilted density)."""
        tilts, noise = self.tilts_at(points), NoNoise(np.random.default_rng(0))
        history = self._run(self._states(tilts), noise, may_cut_short=True)
        log_ratio = np.vecdot(self.coefficients(tilts), self._statistics(history).T)
        return self._evidence(history, noise.rng), -log_ratio

    def landmarks(self) -> Array:
        """Return the fixed design's landmarks, and a ladder of tilts for each of c, θ, τ and V.

        A rule that stops early is misled only by a tilt that shows in its few draws.
        """
        design, ladders = self._design, [self.scenario.landmarks()]
        counts = self.scenario.m, self.scenario.k, *design.dofs
        # Each row of the rotation is the direction in which one parameter alone changes.
        for row, count in zip(design.rotation, counts, strict=True):
            if count:
                rungs = np.arange(math.log(count, _LADDER_RATIO) / 2 + 1)
                radii = _LADDER_ENDS / np.linalg.norm(row) * _LADDER_RATIO**rungs
                ladders += [np.outer(row, radii), np.outer(row, -radii)]
        return np.hstack(ladders)

    def draw(
        self, tilts: Array, counts: Indices, rng: np.random.Generator
    ) -> tuple[Evidence, Array, Values]:
        """Draw ``counts[stream, tilt]`` experiments in that order. The streams are independent.

        Returns the evidence, the statistics that `coefficients` multiply, and a further log weight.
        """
        groups = np.arange(counts.size).repeat(counts.ravel())
        streams = np.arange(len(counts)).repeat(counts.shape[1])
        states = self._states(tilts).take(groups % counts.shape[1], axis=1)
        history = self._run(states, EvenNoise(rng, groups, streams, self._truth[3, 0]))
        statistics = self._statistics(history)
        return self._evidence(history, rng), statistics, self._log_weight(statistics, rng)

    @staticmethod
    def coefficients(tilts: Array) -> Array:
        """Return a row for each tilt, which times the statistics is log(tilted / true density)."""
        shift, change = tilts[::2], tilts[1::2]
        precision = 1 / (1 + change)
        loss = change * precision
        terms = [(loss - np.log1p(change)) / 2, -shift * shift * precision / 2]
        return np.concatenate([*terms, shift * precision, loss / 2]).T

    @staticmethod
    def best_tilts(statistics: Array) -> Array:
        """Return, for each column of statistics, the tilt that makes it likeliest."""
        count, weight, score, energy = statistics.reshape(4, 2, -1)
        shift = score / (weight + (weight == 0))
        change = np.maximum((energy - shift * score) / count, _LEAST_VARIANCE - 1)
        return np.array([shift[0], change[0], shift[1], change[1]])

    def weighted_draws(
        self, scenarios: Sequence[Scenario], size: int, random_state: Seed
    ) -> list[tuple[Evidence, Array]]:
        """Return about ``size`` experiments for each state of this budget, with weights of sum 1.

        They come from a fixed mixture that reaches wrong signs and early stops, and with one seed
        all states share their noise. That suits a search over states; it gives no error.
        """
        n_tilts = len(_BIAS_MULTIPLES) + 4
        each = max(round(size * (1 - _UNTILTED_SHARE) / n_tilts), 1)
        counts = np.array([max(size - each * n_tilts, 1)] + [each] * n_tilts)
        size, seed = int(counts.sum()), check_generator(random_state).integers(2**63)
        at_once = max(_CHUNK // size, 1)
        found = []
        for first in range(0, len(scenarios), at_once):
            batch = [replace(self, scenario=at) for at in scenarios[first : first + at_once]]
            found += self._weighted_batch(batch, counts, np.random.default_rng(seed))
        return found

    def _weighted_batch(
        self, batch: list["Tilting"], counts: Indices, rng: np.random.Generator
    ) -> list[tuple[Evidence, Array]]:
        tilts, size = [at._usual_tilts() for at in batch], counts.sum()
        states = np.hstack([at._states(its) for at, its in zip(batch, tilts, strict=True)])
        groups = np.arange(states.shape[1]).repeat(np.tile(counts, len(batch)))
        streams = np.tile(np.arange(len(counts)), len(batch))
        noise = EvenNoise(rng, groups, streams, self._truth[3, 0])
        ended = self._run(states.take(groups, axis=1), noise)
        found = []
        for index, at in enumerate(batch):
            history = ended.select(np.arange(size) + index * size)
            statistics = at._statistics(history)
            log_ratios = self.coefficients(tilts[index]) @ statistics
            # The bound spares exp an overflow, and leaves such a weight as good as 0.
            ratio = counts @ np.exp(np.minimum(log_ratios, 680))
            weights = np.exp(at._log_weight(statistics, rng)) / ratio
            found.append((self._evidence(history, rng), weights / weights.sum()))
        return found

    def _usual_tilts(self) -> Array:
        near = _NEAR_RADIUS * np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1], [0] * 5, [0] * 5])
        far = np.zeros((4, len(_BIAS_MULTIPLES)))
        at = self.scenario
        bias = at.h if at.reference is None else at.theta - at.reference
        far[0] = -_BIAS_MULTIPLES * bias / self._design.contrast_se
        return self.tilts_at(np.hstack([near, far]))

    def _log_weight(self, statistics: Array, rng: np.random.Generator) -> Values:
        """Return a further log weight, up to a constant, for a law that is not the model's."""
        return 0.0

    @property
    def _design(self) -> FixedDesign:
        at = self.scenario
        return fixed_design(at.tau, at.variance, at.m, at.n, at.k)

    @property
    def _truth(self) -> Array:
        return true_state(self.scenario)

    def _states(self, tilts: Array) -> Array:
        states = self._truth.repeat(tilts.shape[1], axis=1)
        states[::2] += tilts[::2] * states[1::2]
        states[1::2] *= np.sqrt(1 + tilts[1::2])
        return states

    def _run(self, states: Array, noise: StepNoise, may_cut_short: bool = False) -> History:
        return simulate(self.rule, self.max_steps, self.scenario, states, noise, may_cut_short)

    def _evidence(self, history: History, rng: np.random.Generator) -> Evidence:
        evidence = history.to_evidence()
        return add_random_normals(evidence, self.n_random, rng) if self.n_random else evidence

    def _statistics(self, history: History) -> Array:
        """Return, for both samples, the count, Σx², Σxe and Σ(e² − 1) of the standard errors e."""
        weight, coef, energy = history.regressions
        truth, used = self._truth, history.used
        count = np.array([used.observational, used.cheap + used.diagnostic])
        error = (coef - truth[::2]) / truth[1::2]
        score = weight * error
        excess = (energy / truth[1::2] ** 2 - count) + score * error
        return np.concatenate([count, weight, score, excess])
