"""How far the errors of many estimates can reach along a direction that they helped to choose."""

from collections.abc import Callable

import numpy as np
from scipy import special

from repairkit.model.margins import t_quantile
from repairkit.model.noise import DOF_AS_KNOWN, Noise
from repairkit.validation import Array, Values


def simultaneous_quantile(noise: Noise, error_rate: float) -> Array:
    """Return the multiples of the standard errors that hold for all effects at once."""
    return _for_distinct(lambda dof: t_quantile(dof, error_rate / noise.se.shape[-1]), noise.dof)


def reach(noise: Noise, direction: Array, error_rate: float) -> Array:
    """Return a bound on ``direction @ (M − θ)`` that holds for every direction at once.

    It is Scheffé's, sqrt(χ²·gᵀΣg). If the covariance is too poorly known to invert, it comes from
    Bonferroni's box instead. The degrees of freedom alone decide that.
    """
    quantiles = simultaneous_quantile(noise, error_rate)
    radius = _squared_radius(noise, error_rate)
    is_round = radius <= np.vecdot(quantiles, quantiles)
    ellipsoid = np.sqrt(np.where(is_round, radius, 0.0) * noise.variance_along(direction))
    return np.where(is_round, ellipsoid, np.vecdot(np.abs(direction), quantiles * noise.se))


def _squared_radius(noise: Noise, error_rate: float) -> Array:
    """Return the quantile of (M − θ)ᵀΣ̂⁻¹(M − θ).

    Each effect adds its share of Hotelling's quantile. That is exact for a known or a Wishart
    covariance, and on the safe side when the variances were estimated apart.
    """
    size = noise.se.shape[-1]
    linked = 0 if noise.correlation is None else np.count_nonzero(noise.correlation, axis=-1) - 1
    dof = np.minimum(noise.dof, DOF_AS_KNOWN)
    left = np.maximum(dof - linked, 1.0)
    quantiles = _for_distinct(lambda each: special.fdtri(size, each, 1 - error_rate), left)
    shares = np.where((dof - linked >= 1), quantiles * dof / left, np.inf)
    return np.asarray(shares.sum(axis=-1))


def _for_distinct(quantile: Callable[[Array], Values], dof: Array) -> Array:
    """Compute a quantile once for each distinct value, since each takes microseconds."""
    distinct, positions = np.unique(dof, return_inverse=True)
    return np.asarray(quantile(distinct))[positions]
