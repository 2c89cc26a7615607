"""The default correction: a posterior mean over kinds of bias, with Stein's interval."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from repairkit.inference.jacobian import Jacobian
from repairkit.model.targets import gain
from repairkit.uplift.biases import Biases
from repairkit.uplift.corrections import Correction
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.features import RowFeatures, Rows
from repairkit.uplift.payoffs import Uncertain, mean_of
from repairkit.uplift.posterior import posterior
from repairkit.uplift.scored import ScoredExperiment
from repairkit.validation import Array

#: The noise is taken to be large enough that no bias is over so many standard errors, which keeps
#: the widest prior wide and the solves accurate when the outcome has no noise. The old model's
#: spread counts too, since any part of it may be a bias.
_LARGEST_BIAS = 300.0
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
        roots = np.sqrt(experiment.shares)
        self._grams, self._moments = scored.basis.moments(
            features, roots * experiment.surprise, roots * self._residuals, scored.folds
        )
        self._gram, self._moment = self._grams.sum(axis=0), self._moments.sum(axis=0)
        self._noise = self._overall_noise()
        scatter = experiment.shares @ self._residuals**2 / self._gram[0, 0]
        measured = np.linalg.norm(experiment.totals(self._noise))
        largest = max(np.sqrt(scatter), scored.basis.spreads[0])
        self._error = float(max(measured, largest / _LARGEST_BIAS)) or 1.0
        self._coefs, self._derivative = self._solve(self._gram, self._moment, self._error)

    def predict(self, features: RowFeatures) -> Array:
        """Return the new effects."""
        return features.reference + self.scored.basis.combine(self._coefs, features)

    @cached_property
    def fitted(self) -> Array:
        return self.predict(self.scored.features)

    @cached_property
    def by_fold(self) -> Array:
        others = zip(self._gram - self._grams, self._moment - self._moments, strict=True)
        coefs = np.array([self._solve(gram, moment, self._error)[0] for gram, moment in others])
        features = self.scored.features
        return features.reference + self.scored.basis.combine(coefs, features)

    def gain_over_old(self) -> Uncertain:
        return self._gain_over(_OLD, n_moving=len(self._coefs))

    def gain_over_constant(self) -> Uncertain:
        measured = self._gain_over(_CONSTANT, n_moving=len(self._coefs) + 1)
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

    def _solve(self, gram: Array, moment: Array, error: float) -> tuple[Array, Array]:
        """Return the coefficients, and their derivative in the moment."""
        directions, information = self._biases.directions, self._gram[0, 0]
        precision = directions @ gram @ directions.T / information
        score = directions @ moment / (information * error)
        found = posterior(precision, score, *self._biases.priors(error))
        derivative = directions.T @ found.covariance @ directions / information
        return error * found.mean @ directions, derivative

    def _overall_noise(self) -> Array:
        """Return values for the rows whose squared totals add up to one coefficient's variance.

        That counts clusters and unequal noise. It is the shift's variance or the mean over the
        overall directions, whichever is larger, since clusters may inflate only the first.
        """
        experiment, biases = self.scored.experiment, self._biases
        overall = biases.directions[: biases.n_overall]
        regressors = self.scored.basis.combine(overall, self.scored.features) * experiment.surprise
        gram = overall @ self._gram @ overall.T
        pilot = np.linalg.lstsq(gram, overall @ self._moment)[0]
        noise: Array = regressors * (self._residuals - pilot @ regressors) / gram[0, 0]
        variances = np.sum(experiment.totals(noise) ** 2, axis=1)
        return noise[:1] if variances[0] > variances.mean() else noise / np.sqrt(len(noise))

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
        scored, size = self.scored, len(self._coefs) + 3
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

    def _moves(self, rows: Rows, block: Experiment, terms: Array) -> Array:
        """Return for each unit of a block the coefficients less those fitted without it."""
        regressors, residuals = terms * block.surprise, self._residuals[rows]
        pulls = self._derivative @ regressors
        moves = block.totals(pulls * (residuals - self._coefs @ regressors))
        # A unit also acts by raising the noise, and with it the shrinkage.
        noise_shares = np.sum(block.totals(self._noise[:, rows] / self._error) ** 2, axis=0)
        moves += np.outer(self._coefs - self._derivative @ self._moment, noise_shares)
        leverage = block.totals(np.einsum("ij,ij->j", pulls, regressors))
        moves /= 1 - np.minimum(leverage, _LARGEST_LEVERAGE)
        for unit in np.flatnonzero(noise_shares > _DOMINANT_SHARE):
            own = block.units == unit
            weighted = regressors[:, own] * block.shares[own]
            without, _ = self._solve(
                self._gram - weighted @ regressors[:, own].T,
                self._moment - weighted @ residuals[own],
                self._error * np.sqrt(max(1 - noise_shares[unit], _LARGEST_BIAS**-2)),
            )
            moves[:, unit] = self._coefs - without
        return moves
