"""How precise the two noise variances are, from the fourth moments of raw rows."""

from dataclasses import dataclass, field
from math import comb
from typing import Self

import numpy as np

from repairkit.validation import Array, Values


def kurtosis_dof(kurtosis: Values, dof: float) -> Values:
    """Return the degrees of freedom of a Gaussian variance as precise as one of this kurtosis."""
    return 2 * dof / (np.maximum(kurtosis - 1, 0) + 2 / dof)


@dataclass(frozen=True, eq=False)
class FourthMoments:
    """Running sums for a regression through the origin, with doses x and residuals r.

    ``sums[j]`` is Σ xʲr⁴⁻ʲ at the coefficient ``coef``.
    """

    rows: int = 0
    coef: float = 0.0
    dose_squares: float = 0.0
    sums: Array = field(default_factory=lambda: np.zeros(5))

    def after(self, x: Array, y: Array, coef: float) -> Self:
        """Return the sums with more rows, and with all residuals taken at a new coefficient."""
        step, residuals = self.coef - coef, y - coef * x
        squares, products, doses = residuals * residuals, residuals * x, x * x
        pairs = zip(
            (squares, squares, squares, products, doses),
            (squares, products, doses, doses, doses),
            strict=True,
        )
        sums = [
            one @ other + sum(comb(4 - j, i) * step**i * self.sums[j + i] for i in range(5 - j))
            for j, (one, other) in enumerate(pairs)
        ]
        return type(self)(self.rows + len(x), coef, self.dose_squares + doses.sum(), np.array(sums))


def variance_dofs(
    log: FourthMoments, experiment: FourthMoments, tau: Values, variance: Values, dof: float
) -> dict[str, Values]:
    """Return the degrees of freedom of τ̂ and V̂, as `Evidence` takes them.

    Neither passes the Gaussian one, since a small sample understates its kurtosis.
    """
    unit = log.dose_squares / log.rows

    def noise_dof(moments: FourthMoments, noise: Values, gaussian: float) -> float:
        kurtosis = moments.rows * moments.sums[0] / (noise * unit * gaussian) ** 2
        return float(min(kurtosis_dof(kurtosis, gaussian), gaussian))

    # The mean of x² divides both variances, so its error enters V̂ − τ̂ in proportion to h².
    unit_noise = max(log.sums[4] / log.dose_squares**2 - 1 / log.rows, 0.0)
    tau_noise = 2 / noise_dof(log, tau, log.rows - 1) + max(variance / tau - 1, 0) ** 2 * unit_noise
    return {
        "observational_variance_dof": 2 / tau_noise,
        "experimental_variance_dof": noise_dof(experiment, variance, dof),
    }
