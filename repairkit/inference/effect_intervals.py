"""An interval for each of many effects."""

import math

import numpy as np

from repairkit.inference.bias.posterior import BiasPosterior, posterior_of
from repairkit.inference.intervals import Interval, experiment_interval
from repairkit.model.margins import t_quantile
from repairkit.model.pairs import Pairs
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Array


def effect_intervals(evidence: VectorEvidence, error_rate: float) -> Interval:
    """Return the experiment's own interval for a tested effect, and a forecast for the others.

    An interval around the repair would be shorter, and would miss just those effects that break
    the pattern.
    """
    alone = experiment_interval(evidence, error_rate)
    if evidence.has_experiment is True or len(evidence.pairs.importance) == 1:
        return alone
    forecast = np.moveaxis(evidence.in_blocks(lambda some: _forecast(some, error_rate)), -1, 0)
    return Interval(*np.where(evidence.is_tested, np.array(alone), forecast))


def simultaneous_intervals(evidence: VectorEvidence, error_rate: float) -> Interval:
    """Return Bonferroni's intervals, which hold for all the tested effects at once."""
    return experiment_interval(evidence, error_rate / len(evidence.pairs.importance))


def _forecast(evidence: VectorEvidence, error_rate: float) -> Array:
    """Return the ends, on a last axis, for effects whose bias is like that of the tested ones."""
    posterior = evidence.shared(posterior_of)
    reference, features = np.asarray(evidence.reference), evidence.features.T
    centre = posterior.predict(reference, features)
    spread = np.hypot(posterior.forecast_error(reference, features), evidence.reference_se)
    margin = t_quantile(len(evidence.pairs.importance) - 1.0, error_rate) * spread
    margin = np.maximum(margin, _reach_of_tested(evidence.pairs, posterior, error_rate))
    return np.stack([centre - margin, centre + margin], axis=-1)


def _reach_of_tested(pairs: Pairs, posterior: BiasPosterior, error_rate: float) -> Array:
    """Return a distance from the trend that holds all but ``error_rate`` of the tested effects.

    A few far outliers are missed by any multiple of a standard deviation that suits the rest. So
    each effect gets an upper limit for its own distance, and the rank is conformal prediction's.
    """
    distances = np.abs(pairs.experiment - posterior.predict(pairs.reference, pairs.features))
    scatter, se = posterior.high_scatter() * posterior.unit**2, pairs.noise.se
    real_share = scatter / (scatter + se**2)
    limits = real_share * distances + t_quantile(np.inf, error_rate) * np.sqrt(real_share) * se
    count = len(pairs.importance)
    rank = min(math.ceil((count + 1) * (1 - error_rate)), count)
    return np.sort(limits, axis=-1)[..., rank - 1 : rank]
