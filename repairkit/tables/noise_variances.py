"""The noise variances of the tables, which the variance identity compares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from repairkit.tables.regression import Fit

#: The tail probability at which a variance's error is widened for being estimated itself.
_TAIL = 0.01


def variance_fields(observed: Fit, pool: list[Fit]) -> dict[str, Any]:
    """Return τ̂ from the log and V̂ from the other tables, in the units of the coefficient."""
    shares = np.array([fit.residual_dof for fit in pool]) / sum(fit.residual_dof for fit in pool)
    parts = shares * [fit.noise_variance / observed.dose_variance for fit in pool]
    tau, variance = observed.noise_variance / observed.dose_variance, parts.sum()
    # The dose variance divides both, so its error enters V̂ − τ̂ in proportion to h².
    tau_noise = _noise(observed, tau, max(variance - tau, 0.0))
    variance_noise = sum(map(_noise, pool, parts))
    return {
        "observational_variance": tau,
        "experimental_variance": variance,
        "observational_variance_dof": 2 * tau**2 / tau_noise,
        "experimental_variance_dof": 2 * variance**2 / variance_noise,
    }


def _noise(fit: Fit, noise_weight: float, dose_weight: float = 0.0) -> float:
    """Return the variance of a weighted sum of the relative errors of a fit's two variances."""
    weights = np.array([noise_weight, dose_weight])
    widening = special.stdtrit(fit.n_units - 1, _TAIL) / special.ndtri(_TAIL)
    return float(weights @ fit.variance_covariance @ weights * widening**2)


def cheap_notes(tested: Fit, cheap: Fit | None = None) -> Iterator[str]:
    """Point out cheap rows whose noise is not the experiment's."""
    if cheap is None:
        return
    ratio = cheap.noise_variance / tested.noise_variance
    if np.log(ratio) ** 2 > 4**2 * (_noise(tested, 1.0) + _noise(cheap, 1.0)):
        yield (
            f"The cheap rows have {ratio:.3g} times the noise variance of the experiment, which is "
            "more than chance. Rules that need Q assume that the two are the same."
        )
