"""The posterior of the effects, averaged over every pattern of bias."""

from functools import reduce
from operator import add

import numpy as np
from scipy import special

from repairkit.inference.bias.outliers import Outliers
from repairkit.inference.bias.prior import FAMILY_CHANCES, scatter_prior, trend_prior
from repairkit.inference.bias.terms import Terms
from repairkit.inference.bias.trend import Trend
from repairkit.inference.jacobian import Jacobian, join_rows
from repairkit.inference.model_average import average
from repairkit.model.noise import apply, matrix_power
from repairkit.model.pairs import Pairs
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Array, Mask, Values

#: The posterior's doubt adds at most this multiple of the scatter's variance. Only a few effects
#: leave more than that, and Student's quantile then allows for it.
_MOST_UNSEEN = 1.5
#: No gap counts as more precise than about this share of the median error. At 0.0001, rounding in
#: the densities picked the wrong scatter.
_LEAST_ERROR = 0.01


class BiasPosterior:
    """What the tested effects say about θ − b.

    By Tweedie's formula, the posterior mean of θ is M + Σ·∇log m(M − b), where m is the marginal
    density of the gaps. Correlated errors are first made independent by the symmetric transform,
    which moves each effect least, and the priors describe the biases after it.

    Attributes
    ----------
    move : ndarray of shape (..., d)
        The posterior mean of θ, less M.
    promise : ndarray
        The fall in weighted squared error that the move should bring, if the models are right.
    unit : ndarray of shape (..., 1)
        The typical standard error, in which the models work.
    """

    def __init__(self, pairs: Pairs) -> None:
        se = pairs.noise.se
        shortfall = _LEAST_ERROR * np.median(se, axis=-1, keepdims=True) - se
        total = pairs.noise.plus_independent(np.maximum(pairs.reference_se, shortfall))
        self.unit = np.exp(np.log(total.se).mean(axis=-1, keepdims=True))
        noise = (total.se / self.unit) ** 2
        self._noise = noise
        gaps = (pairs.experiment - pairs.reference) / self.unit
        self.terms_of = Terms(pairs, self.unit)
        terms = self.terms_of(pairs.reference, pairs.features)
        reference_size = np.sqrt(np.mean(terms[..., Terms.SLOPE, :] ** 2, axis=-1))
        self._gain = (se / self.unit) ** 2
        stakes = pairs.importance * self._gain**2
        self._separation = None
        if total.correlation is not None:
            ratios = total.se[..., :, None] / total.se[..., None, :]
            self._separation = ratios * matrix_power(total.correlation, -0.5)
            gaps, terms = apply(self._separation, gaps), terms @ self._separation.mT
            self._gain = pairs.noise.matrix() @ self._separation.mT / self.unit[..., None] ** 2
            stakes = pairs.importance @ self._gain**2

        self._scatters, scatter_chances, widest = scatter_prior(noise, reference_size)
        self._log_chances = np.log(scatter_chances)
        sizes, self.multiples, chances = trend_prior(reference_size, len(pairs.features))
        self.trend = Trend(
            gaps, noise, terms, self._scatters, sizes[..., None, :] * self.multiples, chances
        )
        self.sparse = Outliers(gaps, noise, terms[..., :0, :], sizes[..., :0])
        self.robust = Outliers(gaps, noise, terms[..., : Terms.BEND, :], sizes[..., : Terms.BEND])
        families: list[Trend | Outliers] = [self.trend, self.sparse, self.robust]
        self._families = families

        # With no pattern the density is flat, and takes over beyond the widest scatter.
        nothing = np.zeros((1, gaps.shape[-1]))
        flat = -(np.log(noise + widest) + 1).sum(axis=-1, keepdims=True) / 2
        count = self.sparse.log_density.shape[-1]
        shares: tuple[Values, ...] = scatter_chances, 1 / count, 1 / count, 1.0
        densities = [*(family.log_density for family in families), flat]
        log_weights = [
            (density + np.log(chance * share))[..., None]
            for density, chance, share in zip(densities, FAMILY_CHANCES, shares, strict=True)
        ]
        scores = join_rows(*(family.score for family in families), nothing)
        self._models = average(join_rows(*log_weights)[..., 0], scores)
        ends = np.cumsum([density.shape[-1] for density in densities[:-1]])
        self.weights = np.split(self._models.weights, ends, axis=-1)

        precisions = join_rows(*(family.precision for family in families), nothing)
        self._stakes = stakes
        self._promises = apply(precisions, stakes) * self.unit**2
        self.promise = np.vecdot(self._models.weights, self._promises)
        score = self._models.mean
        pull = self._gain * score if self._separation is None else apply(self._gain, score)
        self.move = pull * self.unit

    @property
    def has_no_pattern(self) -> Mask:
        """Whether the gaps are more likely than not to dwarf every pattern, with shape (..., 1)."""
        return self.weights[-1] > 0.5

    def coef(self) -> Array:
        """Return the posterior mean of the trend's coefficients."""
        scattered, _, robust, _ = self.weights
        coef = apply(self.trend.coefs.mT, scattered)
        coef[..., : Terms.BEND] += robust.sum(axis=-1, keepdims=True) * self.robust.coef
        return coef

    def predict(self, reference: Array, features: Array) -> Array:
        """Return the posterior mean of effects that were not tested."""
        trend = apply(self.terms_of(reference, features).mT, self.coef())
        return np.asarray(reference + self.unit * trend)

    def trend_weights(self) -> Array:
        """Return the chance of each scatter, if the scatter is Gaussian."""
        return np.asarray(special.softmax(self.trend.log_density + self._log_chances, axis=-1))

    def typical_scatters(self) -> Array:
        """Return the variance of each scatter at the median effect, which no noisy one can sway."""
        return np.asarray(np.median(self._scatters, axis=-1))

    def high_scatter(self) -> Array:
        """Return a variance that the scatter hardly passes, in typical errors, with shape (..., 1).

        A scatter below the noise is hard to see, and its prior leans to zero. So this adds the
        posterior's standard deviation, and at least the standard error of a variance near zero.
        """
        weights, scatters, noise = self.trend_weights(), self.typical_scatters(), self._noise
        mean = np.vecdot(weights, scatters)[..., None]
        doubt = np.sqrt(np.vecdot(weights, (scatters - mean) ** 2))[..., None]
        resolution = np.median(noise, axis=-1, keepdims=True) * np.sqrt(2 / noise.shape[-1])
        return np.asarray(mean + np.maximum(resolution, np.minimum(doubt, _MOST_UNSEEN * mean)))

    def forecast_error(self, reference: Array, features: Array) -> Array:
        """Return a safe root mean squared error for `predict`. With no pattern it is infinite."""
        terms, weights = self.terms_of(reference, features), self.trend_weights()
        apart = self.trend.coefs - self.coef()[..., None, :]
        doubts = self.trend.coef_covariances() + apart[..., None] * apart[..., None, :]
        doubt = np.einsum("...k,...kij->...ij", weights, doubts)
        variance = np.vecdot(terms.mT, terms.mT @ doubt) + self.high_scatter()
        return np.where(self.has_no_pattern, np.inf, self.unit * np.sqrt(variance))

    def derivatives(self) -> tuple[Jacobian, Array]:
        """Return the derivatives of ``move`` and of ``promise`` in M."""
        nothing = np.zeros((1, self.move.shape[-1]))
        gradients = join_rows(*(family.gradient for family in self._families), nothing)
        within = (
            family.derivative(weights)
            for family, weights in zip(self._families, self.weights, strict=False)
        )
        bend = reduce(add, within, self._models.spread(gradients))
        surprises = self._models.weights * (self._promises - self.promise[..., None])
        promise_slope = apply(gradients.mT, surprises) / self.unit
        for family, weights in zip((self.sparse, self.robust), self.weights[1:], strict=False):
            promise_slope += family.precision_slope(weights, self._stakes) * self.unit
        if self._separation is None:
            return bend.scale_rows(self._gain), promise_slope
        slopes = Jacobian.of_matrix(self._gain @ bend.dense() @ self._separation)
        return slopes, apply(self._separation.mT, promise_slope)


def posterior_of(evidence: VectorEvidence) -> BiasPosterior:
    """Return the posterior, which a learner and its report get once through ``evidence.shared``."""
    return BiasPosterior(evidence.pairs)
