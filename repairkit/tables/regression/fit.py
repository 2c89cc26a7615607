"""A sample's treatment coefficient, its robust error and its noise variances."""

from dataclasses import dataclass

import numpy as np

from repairkit.tables.reading.column import count_of
from repairkit.tables.reading.sample import Sample
from repairkit.tables.regression.dof import BellMcCaffrey
from repairkit.tables.regression.jackknife import RIDGE, Units, leave_out
from repairkit.tables.regression.least_squares import LeastSquares
from repairkit.validation import Array

#: If leaving a unit out multiplies the coefficient's variance by this, it rests on that unit.
_INDISPENSABLE = 1e7


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """The regression of one sample.

    Attributes
    ----------
    coef, se, dof : float
        The treatment's coefficient, its HC3 or cluster jackknife error, and that error's
        Bell–McCaffrey degrees of freedom. All are 0 for a sample at one dose.
    skewness : float
        That of the coefficient, if the noise of every unit has the shape of the residuals.
    noise_variance, dose_variance : float
        The residual variance of the outcome, and that of the treatment given the covariates.
    variance_covariance : ndarray of shape (2, 2)
        The covariance of the relative errors of those two, allowing for kurtosis and clusters.
    residual_dof, n_units : int
        The rows less the rank, and the number of clusters or else of rows.
    """

    coef: float
    se: float
    dof: float
    skewness: float
    noise_variance: float
    dose_variance: float
    variance_covariance: Array
    residual_dof: int
    n_units: int


def fit_sample(sample: Sample) -> Fit:
    """Regress the outcome on the treatment, an intercept and the covariates."""
    regression = LeastSquares(sample)
    residual_dof = regression.residual_dof
    n_units = sample.cluster.n_levels if sample.cluster else sample.n_rows
    satterthwaite = BellMcCaffrey(regression, n_units)
    squared_scores, covariance, powers = 0.0, np.zeros((2, 2)), np.zeros((2, 2))
    for units in leave_out(regression):
        variances = units.total(units.weights * units.dose)
        if variances.max() > _INDISPENSABLE:
            raise _single_unit_error(sample, units, int(variances.argmax()))
        scores = units.total(units.weights * units.residual)
        squared_scores += float(scores @ scores)
        satterthwaite.add(units, variances)
        covariance += _variance_covariance(units, residual_dof)
        powers += _squares_and_cubes(units)
    # A sample variance varies this much even if all squared residuals are equal.
    covariance[0, 0] += 2 / residual_dof**2
    if sample.cluster:
        squared_scores *= (n_units - 1) / n_units
        covariance *= n_units / (n_units - 1)
    se = dof = skewness = 0.0
    if sample.treatment:
        se = float(squared_scores**0.5 * regression.residual_length / regression.dose_length)
        dof = satterthwaite.dof()
        squares, cubes = powers.prod(axis=0)
        skewness = float(cubes * (n_units / squares**3) ** 0.5) if squares else 0.0
        if squared_scores * sample.n_rows < 1e-16:
            raise sample.outcome.error(
                f"shows no noise in the {'clusters' if sample.cluster else 'rows'} that measure "
                "the treatment's effect, so its error would be 0."
            )
    return Fit(
        coef=regression.coef,
        se=se,
        dof=dof,
        skewness=skewness,
        noise_variance=regression.residual_length**2 / residual_dof,
        dose_variance=regression.dose_length**2 / (residual_dof + 1),
        variance_covariance=covariance,
        residual_dof=residual_dof,
        n_units=n_units,
    )


def _squares_and_cubes(units: Units) -> Array:
    """Return Σv² and Σv³, for v the units' weights in the coefficient and their residuals."""
    weight, noise, squares = units.dose, units.residual, units.dose * units.dose
    if units.starts is not None:
        sizes = np.diff(units.starts, append=len(noise))
        # Doses that vary within a cluster cancel its shared noise, and add no skew.
        weight, noise = units.total(weight), units.total(noise) / sizes
        squares = units.total(squares) * sizes
    return np.array(
        [[squares.sum(), (weight * weight) @ weight], [noise @ noise, (noise * noise) @ noise]]
    )


def _variance_covariance(units: Units, residual_dof: int) -> Array:
    """Return a block's part of the covariance, from each square's excess over its expectation."""
    freedom, dose_squares = np.maximum(1 - units.leverage, RIDGE), units.dose * units.dose
    noise = units.total(units.residual * units.residual - freedom * (1 / residual_dof))
    dose = units.total(dose_squares - (freedom + dose_squares) * (1 / (residual_dof + 1)))
    # Residuals of high leverage move together, as the two of a matched pair do.
    scaled = noise / freedom if units.starts is None else noise
    return np.array([[scaled @ noise, noise @ dose], [noise @ dose, dose @ dose]], dtype=float)


def _single_unit_error(sample: Sample, units: Units, position: int) -> ValueError:
    treatment, cluster = sample.treatment, sample.cluster
    assert treatment is not None
    arms = treatment.two_values()
    if arms:
        treated = treatment.values == arms[1]
        for arm, rows in (("treated", treated), ("untreated", ~treated)):
            if len(np.unique(cluster.values[rows]) if cluster else np.flatnonzero(rows)) == 1:
                unit = f"cluster of {cluster.name!r}" if cluster else "unit"
                return treatment.error(
                    f"has a single {arm} {unit} among {count_of(sample.n_rows, 'row')}. The noise "
                    "of one cannot be measured, so each arm needs at least 2."
                )
    if cluster and cluster.labels and units.starts is not None:
        label = cluster.labels[cluster.values[units.rows][units.starts[position]]]
        unit = f"cluster ({label!r} of {cluster.name!r})"
    else:
        unit = f"row (with the value {treatment.values[units.rows][position]:g})"
    return treatment.error(
        f"is constant or explained by the covariates but for a single {unit}, so the error of its "
        "effect cannot be measured."
    )
