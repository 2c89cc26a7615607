"""Soft abstention on the working posterior, with corrections that a network supplies.

The working posterior ignores the limits on c and τ, and treats all states alike. The best rule
leans towards the hardest ones. The network sees only inputs that keep their value when the data are
mirrored, so the rule treats (c, h) and (−c, −h) alike. The scales that centre its inputs are
choices, which benchmarks/minimax.py checks through the gap to the bound.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from repairkit.minimax.network import Floats, Network
from repairkit.minimax.state_space import StateSpace
from repairkit.model.evidence import Evidence
from repairkit.variance.posterior import posterior_moments

#: The network's outputs: three that move the assessor's estimate of θ, three that move the
#: learner's aim, and the logs of factors on the penalty and on the distance.
_ESTIMATE, _AIM, _PENALTY, _DISTANCE = slice(0, 3), slice(3, 6), 6, 7
N_INPUTS, N_OUTPUTS = 14, 8
#: The corner of the threshold is rounded over one posterior error, within these shares of √η.
_ROUNDING = (0.03, 0.33)
#: Within the class, c matters in full only if its range is under this many errors of ĉ wide.
_NARROW = 8


class RuleFeatures(NamedTuple):
    """What the rule reads from some data sets, which lie along the last axis.

    Attributes
    ----------
    inputs
        The network's inputs, each of about unit size.
    directions
        Three moves of one posterior error, which change sign when the data are mirrored.
    shift
        μ − b.
    certainty
        ν/σ², the share of the posterior variance that is not doubt about the sign.
    distance, rounding
        The posterior distance of θ from b, and the width of the threshold, in units of √η.
    """

    inputs: Floats
    directions: Floats
    shift: Floats
    certainty: Floats
    distance: Floats
    rounding: Floats


def read_features(evidence: Evidence, space: StateSpace, eta: float) -> RuleFeatures:
    """Return the features of one data set or of many, always with an axis for them."""
    posterior = posterior_moments(evidence)
    coef, tau = evidence.observational_coef, evidence.observational_variance
    size = np.sqrt(posterior.bias_mean**2 + posterior.bias_variance)
    sign = posterior.bias_mean / (size + (size == 0))
    shift, error = posterior.mean - evidence.reference, np.sqrt(posterior.size_variance)
    distance = np.sqrt((shift**2 + np.abs(posterior.variance - posterior.size_variance)) / eta)

    coef_se, _, tau_se, gap_se = space.errors(np.array([space.corner]))[0]
    top_gap = space.h_max**2 + space.contamination
    top_variance = space.tau_max + top_gap
    contrast_se = math.hypot(coef_se, space.mean_se(top_variance))
    above, below = (_softplus((side * coef - space.c_max) / coef_se + 1) for side in (1, -1))
    place = coef / (space.c_max + coef_se)
    # In a wide class the best rule is the same at every c, and a network would only learn noise.
    relevance = min(_NARROW * coef_se / (space.c_max + coef_se), 1)
    edge = relevance**0.5 * np.arcsinh((above - below) / 2)
    # How far each statistic lies from its largest mean, in standard errors.
    excesses = (
        (evidence.variance_gap - top_gap) / gap_se,
        (tau - space.tau_max) / tau_se,
        (evidence.experimental_variance / top_variance - 1) * math.sqrt(space.dof / 2),
    )
    log_range = max(math.log(space.tau_max / tau_se) / 3, 1)
    noise_range = math.log(space.tau_max / space.tau_min) + 2 * tau_se / space.tau_max
    inputs = [
        np.ones_like(size),
        3 * size / (space.h_max or 1) - 2,
        np.arcsinh(size / contrast_se) - 1.5,
        np.arcsinh(2 * (distance - 1)),
        2 * sign**2 - 1,
        ((evidence.experimental_coef - coef) * sign - size) / (1.5 * contrast_se),
        *(np.arcsinh(excess / 2) / log_range for excess in excesses),
        2 * np.log(tau / space.tau_max) / noise_range + 0.5,
        relevance * 1.5 * place * sign,
        relevance * (2 * place**2 - 1),
        edge * sign,
        relevance**0.5 * np.arcsinh((above + below) / 2),
    ]
    return RuleFeatures(
        np.reshape(inputs, (len(inputs), -1)),
        np.reshape([error * sign, error * place * relevance, error * edge], (3, -1)),
        np.ravel(shift),
        np.ravel(posterior.size_variance / posterior.variance),
        np.ravel(distance),
        np.ravel(np.minimum(error / eta**0.5 + _ROUNDING[0], _ROUNDING[1])),
    )


class Response:
    """What the rule does on some data sets.

    Attributes
    ----------
    move : ndarray
        a − b.
    estimate : ndarray
        The estimate of θ − b from which the gain is reported.
    hidden : ndarray
        The network's hidden units.
    """

    def __init__(self, network: Network, features: RuleFeatures) -> None:
        self.features = features
        self.hidden, outputs = network.run(features.inputs)
        self.estimate: Floats = features.shift + np.sum(
            outputs[_ESTIMATE] * features.directions, axis=0
        )
        self._aim = features.shift + np.sum(outputs[_AIM] * features.directions, axis=0)
        self._distance = features.distance * np.exp(outputs[_DISTANCE])
        self._surplus = (self._distance - 1) / features.rounding
        self._penalty = features.certainty * np.exp(outputs[_PENALTY])
        # These are λ/4σ², the odds of moving against staying.
        self._odds = self._penalty * features.rounding * _softplus(self._surplus)
        self.move: Floats = self._aim * self._odds / (1 + self._odds)

    def slopes(self, per_move: Floats, per_estimate: Floats) -> Floats:
        """Return the slope of per_move·move + per_estimate·estimate in each of the outputs."""
        directions, per_odds = (
            self.features.directions,
            per_move * self._aim / (1 + self._odds) ** 2,
        )
        slopes = np.empty((N_OUTPUTS, len(per_move)), per_move.dtype)
        slopes[_ESTIMATE] = per_estimate * directions
        slopes[_AIM] = per_move * self._odds / (1 + self._odds) * directions
        slopes[_PENALTY] = per_odds * self._odds
        slopes[_DISTANCE] = per_odds * self._penalty * special.expit(self._surplus) * self._distance
        return slopes


def never_moving(network: Network) -> Network:
    """Return a network whose rule keeps b: its factor on the penalty is 0."""
    second = np.zeros_like(network.second)
    second[_PENALTY, 0] = -np.inf
    return network._replace(second=second)


def _softplus(values: Floats) -> Floats:
    """Return log(1 + exp(values)), several times faster than ``np.logaddexp``."""
    smooth: Floats = np.maximum(values, 0) + np.log1p(np.exp(-np.minimum(np.abs(values), 30)))
    return smooth
