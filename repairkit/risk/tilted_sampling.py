"""Risks under an adaptive policy: draw from a mixture of tilted states, and weight back.

The search for rare events runs on noiseless experiments, and says where the first tilts go. After
each round of draws the mixture is fitted again to the losses that they showed.
"""

import math

import numpy as np

from repairkit.fingerprint import Fingerprint
from repairkit.risk.event_proposal import fit_events
from repairkit.risk.heavy_tails import LargestLosses
from repairkit.risk.hidden_randomness import RandomSources
from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice_sizes import TAIL_TOLERANCE
from repairkit.risk.ray_search import QUICK, find_events
from repairkit.risk.result import UNSEEN, Risk, mean_and_error, status_of, summarise
from repairkit.risk.survey import LEAP, survey
from repairkit.risk.tilt_mixture import SupportsTilts, TiltMixture
from repairkit.risk.trial import Trial
from repairkit.risk.weighted_sums import REPLICATES, WeightedSums
from repairkit.validation import Array

# These constants are judgements. `benchmarks.adaptive_risk` shows the cost and coverage they give.
#: Draws in each replicate of the first round, and draws simulated at once.
_FIRST_SIZE, _CHUNK = 96, 2**14
#: The variance falls about as size**-_RATE: faster than for independent draws, where it is 1.
_RATE = 1.2
#: A round has between these multiples of all the draws that count so far.
_LEAST_GROWTH, _MOST_GROWTH = 0.5, 6.0
#: A logarithm is refined only while a round stays within this many draws for each replicate.
_LARGEST_FOR_TAIL = 2**13
#: Past this log density an event is fitted first, since a tilt a few degrees off would miss it.
_DEEP = -30.0
#: For each figure, the survey's points that start in the mixture: at most 12, whose score is at
#: least rtol/e⁴ of its best, and whose loss is a leap above that best.
_CONTENDERS, _CONTENDING = 12, 4.0
#: If a fit promises to cut the variance this many times, the draws so far are set aside.
_RESTART, _MOST_RESTARTS = 4.0, 6
#: A smaller gain is mostly noise, and more tilts would leave fewer draws to spread evenly in each.
_WORTH_A_CHANGE = 1.15
#: How much less each role's error counts in a fit than an MSE's.
_LENIENCE = {"learning": 1.0, "assessment": 1.0, "log_tail": 8.0, "chance": 16.0}


class _NoiselessIntegrand(Integrand):
    """The losses of the most typical experiment of each point's tilt, and how likely that is."""

    def __init__(self, trial: Trial, tilting: SupportsTilts) -> None:
        super().__init__(trial)
        self._tilting, self.n_axes, self.landmarks = tilting, tilting.n_axes, tilting.landmarks

    def __call__(self, points: Array) -> tuple[Array, Array]:
        evidence, log_density = self._tilting.noiseless(points)
        return self.losses(evidence), log_density


def sample_tilted(trial: Trial, rtol: float, max_draws: int, rng: np.random.Generator) -> Risk:
    """Draw rounds from a mixture that is fitted as it goes, until both MSEs reach ``rtol``."""
    tilting: SupportsTilts = trial.policy.tilting()
    integrand, largest = _NoiselessIntegrand(trial, tilting), LargestLosses(trial)
    sources = RandomSources(Fingerprint(trial.policy))
    mixture = _first_mixture(integrand, tilting, rtol)
    if sources.were_used():
        raise ValueError(
            f"{trial.policy!r} has randomness or memory of its own, so no seed can repeat its "
            "risk. A decision rule must use history.rng."
        )
    sums, restarts = WeightedSums(len(trial.figures)), 0
    size = min(_FIRST_SIZE, max_draws // REPLICATES)
    while True:
        fitted, gain = _draw_round(integrand, mixture, size, sums, largest, rng)
        estimates = sums.estimates(integrand.tails)
        means, errors = mean_and_error(estimates)
        excess = errors / np.maximum(rtol * np.abs(means), 1e-300)
        worst = excess[integrand.precise].max(initial=0)
        # By what factor the variance must still fall.
        wanted = max(worst**2, 2.0 * bool(largest.heavy_figures()))
        if sums.size < _LARGEST_FOR_TAIL:
            wanted = max(wanted, (excess[integrand.tails].max(initial=0) / TAIL_TOLERANCE) ** 2)
        left = (max_draws - integrand.evaluations) // REPLICATES - len(fitted.shares)
        is_poor = gain > _RESTART and restarts < _MOST_RESTARTS
        if (wanted <= 1 and not is_poor) or left < _FIRST_SIZE or largest.unresolved():
            break
        # The first mixture is broad, so it serves only as a pilot.
        if (is_poor or not restarts) and left > 2 * sums.size:
            growth = min(max((wanted / (2 * gain)) ** (1 / _RATE), 1), 2 if is_poor else 4)
            size = min(math.ceil(growth * sums.size), left)
            mixture, sums, restarts = fitted, WeightedSums(len(trial.figures)), restarts + 1
        else:
            growth = min(max(wanted ** (1 / _RATE) - 1, _LEAST_GROWTH), _MOST_GROWTH)
            size = min(math.ceil(growth * sums.size), left)
            mixture = fitted if gain > _WORTH_A_CHANGE else mixture
    least, units = [UNSEEN * rtol] * len(estimates), sums.log_units.tolist()
    for row, log_unit in enumerate(units):
        if row in integrand.tails:
            least[row] += sums.least_error(row)
        else:
            estimates[row] *= math.exp(log_unit)
    means, errors = mean_and_error(estimates)
    errors = np.maximum(errors, np.abs(means) * least).tolist()
    found, reason = summarise(trial, estimates, (means, errors), units), largest.unresolved()
    status = status_of(worst <= 1, reason, "sampled" if tilting.has_coins else "ok")
    return Risk(*found, integrand.evaluations, status, reason)


def _first_mixture(integrand: Integrand, tilting: SupportsTilts, rtol: float) -> TiltMixture:
    """Return the true state, the events that the search finds, and other points of high loss."""
    found = survey(integrand)
    events = find_events(integrand, found, rtol, QUICK)
    deep = [event for event in events if event.log_density < _DEEP]
    anchors = [event.point for event in events if event not in deep]
    anchors += [at.centre for at in fit_events(integrand, found, deep, events, rtol)]
    best = found.best[:, None]
    least = best + math.log(rtol) - _CONTENDING
    is_contender = (found.scores > least) & (found.log_loss > best + LEAP)
    ranked = np.argsort(np.where(is_contender, -found.scores, np.inf), axis=1)[:, :_CONTENDERS]
    others = found.points[:, np.unique(ranked[np.take_along_axis(is_contender, ranked, axis=1)])]
    points = np.column_stack([np.zeros(integrand.n_axes), *anchors, others])
    # The three kinds get equal parts of the draws.
    sizes = [size for size in (1, len(anchors), others.shape[1]) if size]
    shares = np.concatenate([np.full(size, 1 / (size * len(sizes))) for size in sizes])
    return TiltMixture(tilting, tilting.tilts_at(points), shares, len(anchors))


def _draw_round(
    integrand: Integrand,
    mixture: TiltMixture,
    size: int,
    sums: WeightedSums,
    largest: LargestLosses,
    rng: np.random.Generator,
) -> tuple[TiltMixture, float]:
    """Add about ``size`` draws to each replicate, and return the fit to the last batch."""
    passes = math.ceil(size / _CHUNK)
    counts = mixture.counts(size // passes)
    at_once = min(2 ** max(int(math.log2(_CHUNK / counts.sum())), 0), REPLICATES)
    for first in [*range(0, REPLICATES, at_once)] * passes:
        tiled = np.tile(counts, (at_once, 1))
        evidence, statistics, log_factors = mixture.tilting.draw(mixture.tilts, tiled, rng)
        log_weights = mixture.log_weights(statistics, counts)
        with np.errstate(all="ignore"):
            losses = integrand.losses(evidence)
        if not math.isfinite(losses.sum()):
            integrand.settle_undefined(evidence, losses, log_weights)
        largest.add(losses)
        terms = sums.add(losses, log_weights + log_factors, slice(first, first + at_once))
        if largest.unresolved():
            break
    sums.size += passes * int(counts.sum())

    weights, errors = np.exp(log_weights + log_factors), []
    means = sums.estimates(integrand.tails).mean(axis=1)
    for row, figure in enumerate(integrand.trial.figures):
        if figure.role in _LENIENCE and means[row] > 0:
            errors.append((terms[row] / means[row] - weights) / _LENIENCE[figure.role])
    return mixture.fitted(statistics, log_weights, np.array(errors)) if errors else (mixture, 1.0)
