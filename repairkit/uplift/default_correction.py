"""The default correction: a posterior mean over kinds of bias, with Stein's interval."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from repairkit.inference.jacobian import Jacobian
from repairkit.model.targets import gain
from repairkit.uplift.biases import Biases
from repairkit.uplift.corrections import Correction
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.features import RowFeatures
from repairkit.uplift.payoffs import Uncertain, mean_of
from repairkit.uplift.posterior import posterior
from repairkit.uplift.scored import ScoredExperiment
from repairkit.validation import Array

#: The noise is taken to be large enough that no bias is over so many standard errors, which keeps
#: the widest prior wide and the solves accurate when the outcome has no noise. The old model's
#: spread counts too, since any part of it may be a bias.
_LARGEST_BIAS = 300.0
#: With even noise, chance alone makes some directions seem about so many times noisier than all.
_CHANCE_RATIO = 3.0
#: A change of about this length, in standard errors, is the first that the data can show to be a
#: gain, and it is cut by this share. Both were set on the weakest biases of the benchmark.
_DOUBTFUL_LENGTH, _LARGEST_CUT = 3.5, 0.3
#: Terms may repeat each other, so this share of the information is added to each.
_RIDGE = 1e-8
#: Leaving out a unit is worked out to first order, which stops being a guide past this leverage.
_LARGEST_LEVERAGE = 0.5
#: First order also fails for an outlier, so a unit with this share of the noise gets a real refit.
_DOMINANT_SHARE = 0.15
#: Where the old model is right, the interval leans a quarter of an error high. So its lower end
#: pays this share of the feedback along the change, which cut the misses there from 5.4% to 4%.
_LENGTHWISE_SHARE = 0.25
#: The new model and a constant effect both follow the noise of the average, which counts as so few
#: effects. Without that allowance, the interval between them covered 93% with 30 clusters.
_SHARED_LEVELS = 2.0
#: Where each rival stands in the arrays that end with both.
_OLD, _CONSTANT = -2, -1


class _Solution(NamedTuple):
    coefs: Array
    #: That of the coefficients in the moment.
    derivative: Array
    is_discounted: bool


class DefaultCorrection(Correction):
    """Regresses what the baseline and the old model leave of the outcome on surprise × terms."""

    method = "Stein's formula, which takes off what fitting on the same rows adds"

    def __init__(self, scored: ScoredExperiment) -> None:
        super().__init__(scored)
        experiment, features = scored.experiment, scored.features
        self._residuals = (
            experiment.outcome - scored.baseline - experiment.surprise * features.reference
        )
        self._biases = Biases(scored.basis)
        self._information = experiment.shares @ experiment.surprise**2
        self._unexplained, self._noise = self._overall_noise()
        scatter = experiment.shares @ self._residuals**2 / self._information
        measured = np.linalg.norm(experiment.totals(self._noise))
        largest = max(np.sqrt(scatter), scored.basis.spreads[0])
        self._error = float(max(measured, largest / _LARGEST_BIAS)) or 1.0
        if self._fit().is_discounted:
            # A large bias among a few people looks like noise there, until most of it is fitted.
            change = scored.basis.combine(self._solution.coefs, features)
            self._unexplained = self._residuals - experiment.surprise * change
            self._fit()

    def predict(self, features: RowFeatures) -> Array:
        """Return the new effects."""
        return features.reference + self.scored.basis.combine(self._solution.coefs, features)

    @cached_property
    def fitted(self) -> Array:
        return self.predict(self.scored.features)

    @cached_property
    def by_fold(self) -> Array:
        coefs = np.array(
            [self._solve(self._sums - own, self._error).coefs for own in self._fold_sums]
        )
        features = self.scored.features
        return features.reference + self.scored.basis.combine(coefs, features)

    def gain_over_old(self) -> Uncertain:
        return self._gain_over(_OLD, n_moving=len(self._solution.coefs))

    def gain_over_constant(self) -> Uncertain:
        measured = self._gain_over(_CONSTANT, n_moving=len(self._solution.coefs) + 1)
        return replace(measured, count=_SHARED_LEVELS)

    def _gain_over(self, rival: int, n_moving: int) -> Uncertain:
        """Apply Stein's formulas to the direction of the change, and take its length as it is.

        The gain's error is that length times the noise along that direction, and the standard
        error has the same factor. So the length may be chosen in any way, as with one effect.
        Taking the direction out of the feedback leaves a ratio that is close to standard normal.
        The estimate still pays for the whole feedback, which keeps it unbiased.
        """
        moments = self._unit_moments
        feedback, size = moments[:n_moving, :n_moving], moments[rival, rival]
        lengthwise = np.outer(moments[:n_moving, rival], moments[rival, :n_moving]) / (size or 1)
        turning = Jacobian.of_matrix(feedback - lengthwise)
        traces = float(turning.trace()), float(turning.trace_of_square())
        measured = mean_of(self._row_gains[rival], self.scored.experiment, *traces)
        return replace(measured, slack=-2 * float(np.trace(lengthwise)), stretch=_LENGTHWISE_SHARE)

    def _fit(self) -> _Solution:
        experiment = self.scored.experiment
        self._fold_sums = np.array(
            [
                sum(self._sums_over(fold[rows]) for rows in experiment.take(fold).blocks())
                for fold in self.scored.folds
            ]
        )
        self._sums = self._fold_sums.sum(axis=0)
        self._solution = self._solve(self._sums, self._error)
        return self._solution

    def _sums_over(self, rows: NDArray[np.intp]) -> Array:
        """Return ZZᵀ, the covariance of Z·residuals, and Z·residuals, one above another.

        Z is the terms times the surprise, and the rows must make up whole units.
        """
        block = self.scored.experiment.take(rows)
        roots = np.sqrt(block.shares)
        regressors = self.scored.basis(self.scored.features.take(rows)) * block.surprise
        weighted, noise = regressors * roots, block.totals(regressors * self._unexplained[rows])
        moment = weighted @ (roots * self._residuals[rows])
        return np.vstack([weighted @ weighted.T, noise @ noise.T, moment])

    def _solve(self, sums: Array, error: float) -> _Solution:
        """Return the posterior mean, shortened where the verdict is in doubt.

        A direction that is far noisier than ``error`` implies counts for that much less. Otherwise
        one large outcome at an extreme X would pass for overwhelming evidence of a bias there.
        """
        gram, covariance = np.split(sums[:-1] / self._information, 2)
        moment = sums[-1] / self._information
        ratios, axes = linalg.eigh(
            covariance / (self._information * error**2), gram + _RIDGE * np.eye(len(gram))
        )
        discounts = 1 - 1 / (1 + np.maximum(ratios - _CHANCE_RATIO, 0))
        directions = self._biases.directions
        trusted = directions - (directions @ gram @ axes * discounts) @ axes.T
        found = posterior(
            trusted @ gram @ directions.T, trusted @ moment / error, *self._biases.priors(error)
        )
        coefs, derivative = found.mean @ directions, directions.T @ found.covariance @ trusted
        share, gradient = _share_to_keep(coefs, gram)
        derivative = share * derivative + np.outer(coefs, gradient @ derivative)
        return _Solution(error * share * coefs, derivative / self._information, discounts.any())

    def _overall_noise(self) -> tuple[Array, Array]:
        """Return what the overall directions leave of the residuals, and the rows' noise.

        The noise's squared totals add up to one coefficient's variance, which counts clusters. It
        is the shift's variance or the mean over the overall directions, whichever is larger, since
        clusters may inflate only the first.
        """
        experiment, biases = self.scored.experiment, self._biases
        overall = biases.directions[: biases.n_overall]
        regressors = self.scored.basis.combine(overall, self.scored.features) * experiment.surprise
        weighted = regressors * experiment.shares
        pilot = np.linalg.lstsq(weighted @ regressors.T, weighted @ self._residuals)[0]
        unexplained = self._residuals - pilot @ regressors
        noise = regressors * unexplained / self._information
        variances = np.sum(experiment.totals(noise) ** 2, axis=1)
        is_shift = variances[0] > variances.mean()
        return unexplained, noise[:1] if is_shift else noise / np.sqrt(len(noise))

    @cached_property
    def _row_gains(self) -> Array:
        """Each row's measure of the gain over the old model, and over a constant effect."""
        scored = self.scored
        rivals = scored.features.reference, scored.average_effect
        return np.array([gain(scored.scores, rival, self.fitted) for rival in rivals])

    @cached_property
    def _unit_moments(self) -> Array:
        """Sum over units of how a unit moves the coefficients × how it then rewards that move.

        This feedback is the vector core's S = JΣ, with Σ from the units themselves. After the
        coefficients come the experiment's average effect, and the units' errors in the two gains.
        """
        scored, size = self.scored, len(self._solution.coefs) + 3
        centred = self._row_gains - (self._row_gains @ scored.experiment.shares)[:, None]
        moments = np.zeros((size, size))
        for rows in scored.experiment.blocks():
            block, terms = scored.experiment.take(rows), scored.basis(scored.features.take(rows))
            rewards = block.totals(terms * (scored.scores[rows] - self.fitted[rows]))
            average = block.totals(scored.scores[rows] - scored.average_effect)
            moves, errors = self._moves(rows, block, terms), block.totals(centred[:, rows])
            moments += (
                np.vstack([moves, -average, errors]) @ np.vstack([rewards, average, errors]).T
            )
        return moments

    def _moves(self, rows: NDArray[np.intp], block: Experiment, terms: Array) -> Array:
        """Return for each unit of a block the coefficients less those fitted without it."""
        coefs, derivative, _ = self._solution
        regressors, residuals = terms * block.surprise, self._residuals[rows]
        pulls = derivative @ regressors
        moves = block.totals(pulls * (residuals - coefs @ regressors))
        # A unit also acts by raising the noise, and with it the shrinkage.
        noise_shares = np.sum(block.totals(self._noise[:, rows] / self._error) ** 2, axis=0)
        moves += np.outer(coefs - derivative @ self._sums[-1], noise_shares)
        leverage = block.totals(np.einsum("ij,ij->j", pulls, regressors))
        moves /= 1 - np.minimum(leverage, _LARGEST_LEVERAGE)
        for unit in np.flatnonzero(noise_shares > _DOMINANT_SHARE):
            without = self._solve(
                self._sums - self._sums_over(rows[block.units == unit]),
                self._error * np.sqrt(max(1 - noise_shares[unit], _LARGEST_BIAS**-2)),
            )
            moves[:, unit] = coefs - without.coefs
        return moves


def _share_to_keep(coefs: Array, gram: Array) -> tuple[float, Array]:
    """Return how much of a change to make, and its gradient. ``coefs`` is in standard errors.

    The noise that makes a weak bias stand out also makes its fit too long, which uses up the gain.
    A cut adds error only to second order, and raises the interval's lower end to first order. It
    fades for changes that are too small to show, and for those that are plain.
    """
    slopes = gram @ coefs / _DOUBTFUL_LENGTH**2
    size = float(coefs @ slopes)
    fading = _LARGEST_CUT * np.exp(4 - 4 * size)
    return 1 - fading * size**4, 8 * fading * size**3 * (size - 1) * slopes
