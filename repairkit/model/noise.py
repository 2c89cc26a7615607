"""The covariance of the experiment's errors, kept small when they are independent."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from repairkit.validation import Array

#: Degrees of freedom that stand for infinitely many, which SciPy's F and gamma functions refuse.
DOF_AS_KNOWN = 1e9


@dataclass(frozen=True, eq=False)
class Noise:
    """The errors of d estimates. Leading axes count draws.

    Attributes
    ----------
    se, dof : ndarray of shape (..., d)
        The standard errors, and the degrees of freedom of each.
    correlation : ndarray of shape (..., d, d), or None if the errors are independent
    """

    se: Array
    dof: Array
    correlation: Array | None = None

    def matrix(self) -> Array:
        """Return the covariance in full."""
        correlation = np.eye(self.se.shape[-1]) if self.correlation is None else self.correlation
        return self.se[..., :, None] * correlation * self.se[..., None, :]

    def variance_along(self, direction: Array) -> Array:
        """Return the variance of the errors' sum, weighted by ``direction``."""
        scaled = direction * self.se
        if self.correlation is None:
            return np.asarray(np.vecdot(scaled, scaled))
        return np.asarray(np.vecdot(scaled, apply(self.correlation, scaled)))

    def plus_independent(self, se: Array) -> Self:
        """Return the noise of these errors plus further ones that are independent."""
        total = np.hypot(self.se, se)
        if self.correlation is None:
            return replace(self, se=total)
        kept, is_diagonal = self.se / total, np.eye(total.shape[-1], dtype=bool)
        diluted = kept[..., :, None] * self.correlation * kept[..., None, :]
        return replace(self, se=total, correlation=np.where(is_diagonal, 1.0, diluted))

    def effective_count(self, importance: Array) -> Array:
        """Return how many equal, independent effects would spread the weighted error as widely."""
        shares = importance * self.se**2
        shares = shares / shares.sum(axis=-1, keepdims=True)
        overlap = shares if self.correlation is None else apply(self.correlation**2, shares)
        return np.asarray(1 / np.vecdot(shares, overlap))


def apply(matrices: Array, vectors: Array) -> Array:
    """Return each matrix times its vector."""
    return np.asarray((matrices @ vectors[..., None])[..., 0])


def matrix_power(correlation: Array, power: float) -> Array:
    """Return the symmetric power of a positive definite matrix, which no ordering can change."""
    values, vectors = np.linalg.eigh(correlation)
    return np.asarray((vectors * values[..., None, :] ** power) @ vectors.mT)
