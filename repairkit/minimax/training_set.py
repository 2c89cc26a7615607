"""Simulated data at many states, with the corrected rule's risks and their derivatives."""

from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np
from scipy import special

from repairkit.minimax.coarse_risk import ASSESSMENT, BOTH
from repairkit.minimax.corrected_rule import Response, RuleFeatures, read_features
from repairkit.minimax.equivalent_design import Design
from repairkit.minimax.network import Floats, Network
from repairkit.minimax.state_space import STANDARD, data_at
from repairkit.risk.lattice import normal_lattice
from repairkit.validation import Array

#: The prime number of points at each state. Each state has its own, so their errors average out.
_POINTS = 251
#: The spread of the points along each axis, in standard errors. The first must reach wrong signs.
_WIDTHS = np.array([1.8, 1.25, 1.1, 1.1])
#: States that are handled at a time, so that the arrays stay in the processor's cache.
_CHUNK = 32
#: The data sets from which the curvature of each loss is estimated: about five for each weight.
_CURVATURE_POINTS = 3000

Index = slice | np.ndarray[tuple[int, ...], np.dtype[np.intp]]


def _balanced(log_weights: Array, scores: Array) -> Array:
    """Return each state's weights, tilted so that some standard scores get their true moments.

    The learning loss is nearly quadratic in the errors of ĉ and M, so this removes much noise.
    """
    first, second = np.triu_indices(len(scores))
    products = scores[first] * scores[second] - (first == second)[:, None, None]
    moments = np.concatenate([scores, products]).swapaxes(0, 1)
    weighted = moments * special.softmax(log_weights, axis=1)[:, None]
    tilts = np.linalg.solve(weighted @ moments.swapaxes(1, 2), weighted.sum(axis=2, keepdims=True))
    weights: Array = special.softmax(log_weights - np.sum(tilts * moments, axis=1), axis=1)
    return weights


class TrainingSet:
    """Weighted data sets from each of some states, in units of √η.

    Parameters
    ----------
    design : Design
        The budget and the bounds.
    eta : float
        The allowance.
    states : ndarray of shape (n_states, 4)
        c, h, τ and ζ.
    rng : Generator
        Shifts the points.
    """

    def __init__(self, design: Design, eta: float, states: Array, rng: np.random.Generator) -> None:
        space = design.space
        normals = normal_lattice(_POINTS, rng.random((4, len(states))))
        points = normals * _WIDTHS[:, None, None]
        log_weights = (normals**2 - points**2).sum(axis=0) / 2
        standard = design.policy.fit(space.scenario(STANDARD))
        noise, log_weight = standard.from_points(points.reshape(4, -1))
        states = np.repeat(states, _POINTS, axis=0)
        evidence, theta = data_at(states, noise), states[:, 0] + states[:, 1]
        found, unit = read_features(evidence, space, eta), eta**0.5
        found = found._replace(directions=found.directions / unit, shift=found.shift / unit)
        self._features = RuleFeatures(*(values.astype(np.float32) for values in found))
        self._truth = ((theta - evidence.reference) / unit).astype(np.float32)
        log_weights += np.reshape(log_weight, log_weights.shape)
        means = np.array([noise.observational_coef, noise.experimental_coef])
        scores = (means * np.sqrt(np.array([[space.m], [space.k]], float))).reshape(2, -1, _POINTS)
        weights = _balanced(log_weights, scores if space.k else scores[:1])
        self._weights = weights.astype(np.float32).ravel()

    def joined_by(self, other: Self) -> Self:
        """Return the data of both sets."""
        both = copy(self)
        both._features = RuleFeatures(
            *map(np.hstack, zip(self._features, other._features, strict=True))
        )
        both._truth = np.append(self._truth, other._truth)
        both._weights = np.append(self._weights, other._weights)
        return both

    def risks(self, network: Network) -> Array:
        """Return the learning and the assessment MSE at each state, in units of η and η²."""
        parts = []
        for chunk in self._chunks():
            errors = self._errors(self._response(network, chunk), chunk)
            parts.append((errors**2 * self._weights[chunk]).reshape(2, -1, _POINTS).sum(axis=2))
        return np.hstack(parts).astype(float)

    def gradients(self, network: Network) -> Array:
        """Return the gradient of each of the `risks` in the network's weights."""
        parts = []
        for chunk in self._chunks():
            response = self._response(network, chunk)
            scales = 2 * self._weights[chunk] * self._errors(response, chunk)
            groups = scales.shape[1] // _POINTS
            parts.append(
                [self._sums(network, response, chunk, at, scales[at], groups) for at in BOTH]
            )
        return np.concatenate(parts, axis=1, dtype=float)

    def curvature(self, network: Network, weights: Array, rng: np.random.Generator) -> Array:
        """Return Gauss and Newton's approximate Hessian of Σ weights·risks, from a subsample."""
        rows = []
        for figure in BOTH:
            mass = np.cumsum(np.repeat(weights[figure], _POINTS) * self._weights)
            step = mass[-1] / _CURVATURE_POINTS
            chosen = np.searchsorted(
                mass[:-1], (np.arange(_CURVATURE_POINTS) + rng.random()) * step
            )
            scale = np.full(len(chosen), np.sqrt(2 * step), np.float32)
            response = self._response(network, chosen)
            rows.append(self._sums(network, response, chosen, figure, scale, len(chosen)))
        jacobian = np.vstack(rows)
        # Products that underflow in float32 are very slow, and add nothing.
        jacobian[np.abs(jacobian) < 1e-15] = 0
        return np.asarray(jacobian.T @ jacobian, dtype=float)

    def _chunks(self) -> Iterator[slice]:
        size = _CHUNK * _POINTS
        return (slice(start, start + size) for start in range(0, len(self._truth), size))

    def _response(self, network: Network, index: Index) -> Response:
        return Response(network, RuleFeatures(*(values[..., index] for values in self._features)))

    def _errors(self, response: Response, index: Index) -> Floats:
        """Return a − θ and g − G."""
        truth = self._truth[index]
        return np.array([response.move - truth, 2 * response.move * (response.estimate - truth)])

    def _sums(
        self,
        network: Network,
        response: Response,
        index: Index,
        figure: int,
        scale: Floats,
        groups: int,
    ) -> Floats:
        """Return the gradient of one of the `_errors` times ``scale``, summed within groups."""
        per_move, per_estimate = scale, 0 * scale
        if figure == ASSESSMENT:
            per_move = 2 * scale * (response.estimate - self._truth[index])
            per_estimate = 2 * scale * response.move
        slopes = response.slopes(per_move, per_estimate)
        return network.gradients(response.features.inputs, response.hidden, slopes, groups)
