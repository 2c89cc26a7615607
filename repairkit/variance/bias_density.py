"""Quadrature for the posterior of the bias h, whose two modes can be 10⁻¹¹ wide.

Fold the density onto r = |h|. On the side that the experiment favours, its log is concave in r²,
so it has one mode and one window that holds the mass. The other side is that density times
exp(−2r·|M − ĉ|/noise), and shares the nodes. All is computed in offsets from the mode, which keeps
the digits that a narrow or far-off mode needs.
"""

import math

import numpy as np
from scipy import special

from repairkit.validation import Array, Values

#: The window ends where the log density has fallen by this much.
_DROP = 15.0
_REACH = math.sqrt(2 * _DROP)
#: A plateau of fewer standard errors than this needs no panels of its own.
_SHORT_PLATEAU = 3.0
_TINY = 1e-300


def _unit_rule(order: int) -> tuple[Array, Array]:
    nodes, weights = special.roots_legendre(order)
    return (nodes[:, None] + 1) / 2, weights[:, None]


_NODES, _WEIGHTS = _unit_rule(20)


class BiasDensity:
    """The density of h in a batch of draws, with signs chosen so that M − ĉ ≥ 0.

    Parameters
    ----------
    distance, precision : ndarray
        |M − ĉ| and the inverse of its variance, which is 0 without an experiment.
    gap, gap_se : ndarray
        V̂ − τ̂ and its standard error.
    h_max, contamination : float
        R, which may be infinite, and Δ.
    """

    def __init__(
        self,
        distance: Array,
        precision: Array,
        gap: Array,
        gap_se: Array,
        h_max: float,
        contamination: float,
    ) -> None:
        self.distance, self.precision, self.gap_se = distance, precision, gap_se
        self.h_max, self.contamination = h_max, contamination
        # The variances fit equally well wherever r² lies on the plateau [gap − Δ, gap].
        edge = np.minimum(np.maximum(distance * distance, gap - contamination), gap)
        pull = gap_se * gap_se * precision / 2
        self.mode = np.minimum(_largest_root(edge - pull, distance * pull), h_max)
        self.above = self.mode * self.mode - gap
        self.excess = self._excess(0.0)

    def moments(self) -> tuple[Array, Array, Array]:
        """Return the mean and the variance of h, and the variance of |h|."""
        offsets, weights = self._quadrature()
        opposed = offsets + self.mode
        opposed *= -2 * self.distance * self.precision
        # exp is slow where it underflows.
        np.exp(np.maximum(opposed, -200.0, out=opposed), out=opposed)
        opposed *= weights
        weights += opposed
        total = weights.sum(axis=0)
        weights *= offsets
        shift = weights.sum(axis=0) / total
        size_variance = np.einsum("ij,ij->j", weights, offsets) / total - shift * shift
        # E|h| − E h is twice what the opposed side adds to E|h|.
        lost = 2 * (np.einsum("ij,ij->j", opposed, offsets) + self.mode * opposed.sum(axis=0))
        lost /= total
        size = self.mode + shift
        return size - lost, size_variance + lost * (2 * size - lost), size_variance

    def _quadrature(self) -> tuple[Array, Array]:
        """Return nodes as offsets from the mode, and their weights on the favoured side."""
        low, high = self._window()
        if not self.contamination:
            offsets = low + (high - low) * _NODES
            log_density = self._log_mean_likelihood(offsets)
            log_density -= self._tail_drop(self._rise(offsets))
            return offsets, _WEIGHTS * np.exp(log_density, out=log_density)
        # The plateau's two shoulders can be far narrower than the window, so each gets a panel.
        shoulder = np.minimum(_REACH * self.gap_se, self.contamination / 2)
        cuts = self._offset(np.array([shoulder - self.contamination, -shoulder]) - self.above)
        is_one_bump = self.contamination < _SHORT_PLATEAU * self.gap_se
        left, right = np.where(is_one_bump, high, np.minimum(np.maximum(cuts, low), high))
        shoulders = ((low, left), (right, high))
        panels = [
            self._shoulder_panel(start, end) for start, end in shoulders if (end > start).any()
        ]
        if (right > left).any():
            offsets = left + (right - left) * _NODES
            log_density = self._log_mean_likelihood(offsets)
            log_density += 0.5 * (self.excess / self.gap_se) ** 2
            panels.append((offsets, _panel_weights(log_density, right - left)))
        nodes, weights = zip(*panels, strict=True)
        return np.vstack(nodes), np.vstack(weights)

    def _shoulder_panel(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Weigh nodes by P(gap − r² − noise lies in [0, Δ]), with its Gaussian tail split off."""
        offsets = low + (high - low) * _NODES
        rise = self._rise(offsets)
        scale, half = math.sqrt(0.5) / self.gap_se, self.contamination / 2
        outside = np.maximum((np.abs(rise + (self.above + half)) - half) * scale, -_REACH)
        factor = special.erfcx(outside)
        # A plateau this narrow is as good as a point, and a narrower one would cancel.
        width = np.maximum(self.contamination * scale, 1e-6)
        if width.min() < math.sqrt(2) * _REACH:
            far_edge = np.exp(np.maximum(-width * (2 * outside + width), -200.0))
            factor -= special.erfcx(outside + width) * far_edge
        log_density = self._log_mean_likelihood(offsets)
        log_density -= self._variance_drop(rise)
        log_density -= np.minimum(outside, 0.0, out=outside) ** 2
        factor *= _panel_weights(log_density, (high - low) / 2)
        return offsets, factor

    def _rise(self, offsets: Array) -> Array:
        """Return r² − mode²."""
        rise: Array = offsets + 2 * self.mode
        rise *= offsets
        return rise

    def _log_mean_likelihood(self, offsets: Array) -> Array:
        log_likelihood = offsets + 2 * (self.mode - self.distance)
        log_likelihood *= offsets
        log_likelihood *= -0.5 * self.precision
        return log_likelihood

    def _excess(self, rise: Values) -> Array:
        """Return the signed distance of r² from the plateau, where r² = mode² + rise."""
        above = self.above + rise
        excess: Array = above - np.minimum(np.maximum(above, -self.contamination), 0.0)
        return excess

    def _variance_drop(self, rise: Array) -> Array:
        # The change in the excess is built from the rise, which may be below its rounding.
        start = self.above - self.excess
        along = np.minimum(np.maximum(rise + self.excess, -self.contamination - start), -start)
        return self._tail_drop(rise - along)

    def _tail_drop(self, change: Array) -> Array:
        drop = change + 2 * self.excess
        drop *= change
        drop *= 0.5 / (self.gap_se * self.gap_se)
        return drop

    def _offset(self, rise: Array) -> Array:
        """Return r − mode, where r² = mode² + rise, and r = 0 if that is negative."""
        square = self.mode * self.mode
        rise = np.maximum(rise, -square)
        offset: Array = rise / (np.sqrt(square + rise) + self.mode + _TINY)
        return offset

    def _window(self) -> Array:
        """Return the offsets on both sides at which the density has become negligible."""
        mode, excess, gap_noise = self.mode, self.excess, self.gap_se**2
        # The fall from the mode is a sum of three terms that are never negative: a slope where
        # the mode is at R, and the curvature of each channel. Each alone bounds the window.
        reach = _REACH * self.gap_se
        plateau_above = np.minimum(np.maximum(-self.above, 0.0), self.contamination)
        plateau_below = self.contamination - plateau_above
        down = reach + plateau_below * ((excess < reach) & (excess >= 0))
        up = reach + plateau_above * ((excess > -reach) & (excess <= 0))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            curvature = np.where(
                mode > 0,
                self.distance * self.precision / mode,
                self.precision + 2 * excess / gap_noise,
            )
            slope = (curvature - self.precision) / 2 - excess / gap_noise
            down = np.where((mode == self.h_max) & (slope * down > _DROP), _DROP / slope, down)
            spread = _REACH / np.sqrt(curvature)
            ends = self._offset(np.array([-down, up]))
            ends[0] = np.maximum(ends[0], -spread)
            ends[1] = np.minimum(np.minimum(ends[1], spread), self.h_max - mode)
            # Newton's method in r² closes in from outside, since the fall is convex there.
            for _ in range(2 if self.contamination else 1):
                rise = self._rise(ends)
                surplus = self._variance_drop(rise) - self._log_mean_likelihood(ends) - _DROP
                slope = self._excess(rise) / gap_noise
                slope += (ends + (mode - self.distance)) * self.precision / (2 * (ends + mode))
                moves = (surplus > 0) & (slope * rise > surplus)
                ends = np.where(moves, self._offset(rise - surplus / slope), ends)
        return ends


def _panel_weights(log_density: Array, width: Array) -> Array:
    # A panel outside the window has no width, and must not overflow.
    weights: Array = np.exp(np.clip(log_density, -200.0, _DROP, out=log_density), out=log_density)
    weights *= _WEIGHTS
    weights *= width
    return weights


def _largest_root(p: Array, q: Array) -> Array:
    """Return the largest root of r³ = pr + q, for q ≥ 0, by Newton's method from above."""
    scale = np.maximum(np.sqrt(np.abs(p)), np.cbrt(q)) + _TINY
    p, q = p / scale / scale, q / scale / scale / scale
    root = np.where(p > 0, np.sqrt(np.abs(p) + q), q)
    for _ in range(5):
        square = root * root
        root = (2 * square * root + q) / (3 * square - p + _TINY)
    scaled: Array = root * scale
    return scaled
