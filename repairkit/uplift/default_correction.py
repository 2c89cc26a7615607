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
#: the widest prior wide and the solves accurate when the outcome has no noise.
_LARGEST_BIAS = 300.0
#: Leaving out a unit is worked out to first order, which stops being a guide past this leverage.
_LARGEST_LEVERAGE = 0.5
#: First order also fails for an outlier, so a unit with this share of the noise gets a real refit.
_DOMINANT_SHARE = 0.15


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
        self._error = float(max(measured, np.sqrt(scatter) / _LARGEST_BIAS)) or 1.0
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
        return self._gain_over(self.scored.features.reference, self._feedback[:-1, :-1])

    def gain_over_constant(self) -> Uncertain:
        return self._gain_over(np.array(self.scored.average_effect), self._feedback)

    def _gain_over(self, old: Array, feedback: Array) -> Uncertain:
        matrix, scored = Jacobian.of_matrix(feedback), self.scored
        trace, of_square = float(matrix.trace()), float(matrix.trace_of_square())
        measured = mean_of(
            gain(scored.scores, old, self.fitted), scored.experiment, trace, of_square
        )
        return replace(measured, count=max(trace**2 / of_square, 1.0) if of_square > 0 else 1.0)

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
    def _feedback(self) -> Array:
        """Sum over units of how a unit moves the coefficients × how it then rewards that move.

        This is the vector core's S = JΣ, with Σ from the units themselves. The last row and
        column are for the experiment's average effect, when that is the rival.
        """
        scored, size = self.scored, len(self._coefs) + 1
        feedback = np.zeros((size, size))
        for rows in scored.experiment.blocks():
            block, terms = scored.experiment.take(rows), scored.basis(scored.features.take(rows))
            rewards = block.totals(terms * (scored.scores[rows] - self.fitted[rows]))
            average = block.totals(scored.scores[rows] - scored.average_effect)
            moves = self._moves(rows, block, terms)
            feedback += np.vstack([moves, -average]) @ np.vstack([rewards, average]).T
        return feedback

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
