"""The minimax risk of estimating a unit-variance normal mean of bounded size."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy import interpolate, optimize

from repairkit.validation import Array, Values

#: They crowd where the least favourable prior gains an atom, since the risk bends sharply there.
_KNOTS = (
    *(0.25, 0.5, 0.75, 0.9, 1, 1.06, 1.12, 1.2, 1.35, 1.5, 1.7, 1.9, 2.05, 2.2, 2.4, 2.6, 2.8),
    *(3, 3.3, 3.6, 4, 4.5, 5, 6, 8, 11, 16),
)
_ATOM_SPACING = 0.125
_QUADRATURE_STEP = 0.25


def bounded_mean_risk(bound: Values) -> Values:
    """Return the least worst-case MSE for μ from one draw of N(μ, 1), given |μ| ≤ ``bound``.

    It interpolates the Bayes risks of least favourable priors, and is good to about 2e-4.
    """
    size = np.abs(bound)
    risk: Values = _ratio_to_linear()(size / (1 + size))[()] * size**2 / (1 + size**2)
    return risk


@cache
def _ratio_to_linear() -> Any:
    """Return the ratio to the best linear rule's risk, which is smooth and 1 at both ends."""
    ratios = [least_favourable_risk(bound) * (1 + bound**-2) for bound in _KNOTS]
    positions = [bound / (1 + bound) for bound in _KNOTS]
    return interpolate.CubicSpline([0, *positions, 1], [1, *ratios, 1], bc_type="clamped")


def least_favourable_risk(bound: float) -> float:
    """Return the largest Bayes risk among symmetric priors on a grid over [−bound, bound]."""
    atoms = np.linspace(0, bound, math.ceil(bound / _ATOM_SPACING) + 1)
    draws = np.arange(_QUADRATURE_STEP / 2, bound + 7, _QUADRATURE_STEP)[:, None]
    near, far = (np.exp(-0.5 * (draws - side * atoms) ** 2) for side in (1, -1))
    scale = _QUADRATURE_STEP / math.sqrt(math.tau)
    mass, moment = (near + far) * scale, (near - far) * atoms * scale

    def negative_risk(roots: Array) -> tuple[float, Array]:
        # Squaring lets a weight reach 0 without a constraint.
        total = roots @ roots
        prior = roots * roots / total
        means = (moment @ prior) / (mass @ prior)
        risks = means**2 @ mass - 2 * means @ moment + atoms**2
        risk = risks @ prior
        return -risk, -2 * roots * (risks - risk) / total

    # The least favourable prior of a wide interval is a squared cosine.
    start = np.cos(atoms * (math.pi / 2 / (bound + 2.5)))
    options = {"ftol": 1e-8, "gtol": 1e-7, "maxiter": 200}
    found = optimize.minimize(negative_risk, start, jac=True, method="L-BFGS-B", options=options)
    return -float(found.fun)
