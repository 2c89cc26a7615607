"""A sample's treatment coefficient, its robust error and its noise variances."""

from dataclasses import dataclass

import numpy as np

from repairkit.tables.reading.column import count_of
from repairkit.tables.reading.sample import Sample
from repairkit.tables.regression.dof import BellMcCaffrey
from repairkit.tables.regression.jackknife import Units, leave_out
from repairkit.tables.regression.least_squares import LeastSquares
from repairkit.tables.regression.specification import Specification, Term
from repairkit.validation import Array

#: If leaving a unit out multiplies the coefficient's variance by this, it rests on that unit.
_INDISPENSABLE = 1e7
#: Scores this small, against those of evenly spread noise, are rounding.
_NO_NOISE = 1e-16


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """The regression of one sample.

    Attributes
    ----------
    coefs : ndarray of shape (outcomes,)
        The dose's coefficients; 0 for a sample at one dose.
    scores : ndarray of shape (outcomes, units)
        What each row or cluster adds to them. Their cross-products are the HC3 covariance, or
        that of the cluster jackknife.
    dof : float
        The Bell–McCaffrey degrees of freedom of that covariance.
    modifier_coefs : dict
        For each modifier, how the coefficients vary along its columns.
    skewness : float
        That of the first coefficient, if the noise of every unit has the shape of the residuals.
    noise_variance, dose_variance : float
        The residual variance of the first outcome, and that of the dose given the covariates.
    variance_covariance : ndarray of shape (2, 2)
        The covariance of the relative errors of those two, allowing for kurtosis and clusters.
    residual_dof : int
        The rows less the rank.
    regression : LeastSquares
    """

    coefs: Array
    scores: Array
    dof: float
    modifier_coefs: dict[Term, Array]
    skewness: float
    noise_variance: float
    dose_variance: float
    variance_covariance: Array
    residual_dof: int
    regression: LeastSquares

    @property
    def n_units(self) -> int:
        """The number of clusters, or else of rows."""
        return int(self.scores.shape[1])

    def rows(self, rows: slice) -> tuple[Array, Array, Array]:
        """Return some rows' parts in the coefficient, their residuals and their weights.

        With two outcomes, the residuals are those that move the ratio of their coefficients.
        """
        regression = self.regression
        parts, _, *residuals = regression.responses(rows)
        residual = residuals[0]
        if len(residuals) > 1 and self.coefs[1]:
            lengths = regression.lengths[2:]
            ratio = self.coefs[0] / self.coefs[1] * lengths[1] / lengths[0]
            residual = residual - ratio * residuals[1]
        weights = np.ones(len(parts)) if regression.weights is None else regression.weights[rows]
        roots = np.sqrt(weights)
        return parts * roots, residual / roots, weights


def fit_regression(specification: Specification) -> Fit:
    """Solve a regression, and leave out each of its units in turn."""
    regression, sample = LeastSquares(specification), specification.sample
    contrast_length, dose_length, *residual_lengths = regression.lengths
    satterthwaite, n_units = BellMcCaffrey(regression), sample.n_units
    scores = np.empty((len(residual_lengths), n_units))
    covariance, powers = np.zeros((2, 2)), np.zeros((2, 2))
    for units in leave_out(regression):
        if units.sums.variance.max(initial=0) > _INDISPENSABLE:
            unit = np.arange(n_units)[units.ids][units.sums.variance.argmax()]
            raise _single_unit_error(sample, unit)
        scores[:, units.ids] = units.sums.scores
        satterthwaite.add(units)
        covariance += _variance_covariance(units)
        powers += _squares_and_cubes(units)
    # A sample variance varies this much even if all squared residuals are equal.
    covariance[0, 0] += 2 / regression.residual_dof**2
    jackknife_factor = (n_units - 1) / n_units if sample.cluster else 1.0
    dof = skewness = 0.0
    if sample.randomised:
        if scores[0] @ scores[0] * sample.n_rows < _NO_NOISE:
            raise sample.outcome.error(
                f"shows no noise in the {'clusters' if sample.cluster else 'rows'} that measure "
                "the treatment's effect, so its error would be 0."
            )
        scores *= np.array(residual_lengths)[:, None] * (jackknife_factor**0.5 / contrast_length)
        dof = satterthwaite.dof()
        squares, cubes = powers.prod(axis=0)
        skewness = float(cubes * (n_units / squares**3) ** 0.5) if squares else 0.0
    return Fit(
        coefs=regression.coefs,
        scores=scores,
        dof=dof,
        modifier_coefs=regression.modifier_coefs,
        skewness=skewness,
        noise_variance=residual_lengths[0] ** 2 / regression.residual_dof,
        dose_variance=dose_length**2 / regression.dose_dof,
        variance_covariance=covariance / jackknife_factor,
        residual_dof=regression.residual_dof,
        regression=regression,
    )


def _squares_and_cubes(units: Units) -> Array:
    """Return Σv² and Σv³, for v the units' parts in the coefficient and their residuals."""
    part, squares, noise = units.sums.part, units.sums.part_square, units.sums.residual
    if units.sizes is not None:
        # Doses that vary within a cluster cancel its shared noise, and add no skew.
        noise, squares = noise / units.sizes, squares * units.sizes
    return np.array(
        [[squares.sum(), (part * part) @ part], [noise @ noise, (noise * noise) @ noise]]
    )


def _variance_covariance(units: Units) -> Array:
    """Return a block's part of the covariance, from each square's excess over its expectation."""
    noise, dose = units.sums.noise_excess, units.sums.dose_excess
    # Residuals of high leverage move together, as the two of a matched pair do.
    scaled, product = noise / units.freedom, noise @ dose
    return np.array([[scaled @ noise, product], [product, dose @ dose]], dtype=float)


def _single_unit_error(sample: Sample, unit: int) -> ValueError:
    dose, cluster = sample.randomised, sample.cluster
    assert dose is not None
    arms = dose.two_values()
    if arms:
        treated = dose.values == arms[1]
        for arm, rows in (("treated", treated), ("untreated", ~treated)):
            if len(np.unique(cluster.values[rows]) if cluster else np.flatnonzero(rows)) == 1:
                noun = f"cluster of {cluster.name!r}" if cluster else "unit"
                return dose.error(
                    f"has a single {arm} {noun} among {count_of(sample.n_rows, 'row')}. The noise "
                    "of one cannot be measured, so each arm needs at least 2."
                )
    if cluster and cluster.labels:
        culprit = f"cluster ({cluster.labels[unit]!r} of {cluster.name!r})"
    else:
        culprit = f"row (with the value {dose.values[unit]:g})"
    return dose.error(
        f"is constant or explained by the covariates but for a single {culprit}, so the error of "
        "its effect cannot be measured."
    )
