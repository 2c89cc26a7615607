"""From the rows of the three raw channels to the fields of an `Evidence`."""

from itertools import starmap
from typing import Any

import numpy as np
from scipy import special

from repairkit.counts import check_budget
from repairkit.tables.kurtosis import FourthMoments, variance_dofs
from repairkit.validation import Array, Values, check_numbers

#: Fourth powers stay finite below this.
_LARGEST = 1e60
#: How often Gaussian rows with no intercept are refused. It is tiny, to leave room for skew.
_FALSE_REFUSALS = 1e-8
#: A block of this many rows stays in the processor's cache.
_BLOCK_ROWS = 16384


def summarise_channels(observational: Any, cheap: Any, diagnostic: Any) -> dict[str, Values]:
    """Return the sufficient statistics of the three raw channels."""
    observational_x, observational_y = check_pair("observational", observational)
    x, y = check_pair("diagnostic", diagnostic)
    cheap_y = check_values("cheap", () if cheap is None else cheap)
    m, n, _ = check_budget(len(observational_y), len(cheap_y), len(y))
    if not observational_x.any():
        raise ValueError("observational x must have a dose other than 0; got only zeros.")
    observed = _Line((observational_x, observational_y))
    tested = _Line((x, y), (np.zeros(n), cheap_y))
    log, experiment = observed.moments, tested.moments
    dose_unit = log.dose_squares / m
    dof = n + len(y) - int(x.any())
    lines = {"observational": observed, "cheap and diagnostic": tested}
    for name, line in lines.items():
        if not line.residual_squares:
            raise ValueError(f"The {name} outcomes must show noise; got an exact fit.")
        line.refuse_intercept(name)
    tau = observed.residual_squares / (m - 1) / dose_unit
    variance = tested.residual_squares / dof / dose_unit
    return {
        "observational_coef": log.coef,
        "observational_variance": tau,
        "experimental_coef": experiment.coef,
        "experimental_variance": variance,
        "m": m,
        "n": n,
        "k": experiment.dose_squares / dose_unit,
        "dof": dof,
        "observational_dof": m - 1,
        **variance_dofs(log, experiment, tau, variance, dof),
    }


def check_values(name: str, values: Any) -> Array:
    """Return a channel's doses or outcomes as a 1-D array."""
    numbers = np.atleast_1d(check_numbers(name, values))
    if numbers.ndim != 1:
        raise ValueError(f"{name} must be a number or a 1-D array; got shape {numbers.shape}.")
    largest = max(numbers.max(initial=0), -numbers.min(initial=0))
    if largest > _LARGEST:
        raise ValueError(f"{name} must be at most {_LARGEST:g} in size; got {largest:g}.")
    return numbers


def check_pair(name: str, pair: Any) -> tuple[Array, Array]:
    """Return a channel's doses and outcomes. None stands for no rows."""
    match ((), ()) if pair is None else pair:
        case (doses, outcomes):
            x, y = check_values(f"{name} x", doses), check_values(f"{name} y", outcomes)
        case _:
            raise TypeError(f"{name} must be a pair (x, y) of arrays; got {type(pair).__name__}.")
    if x.shape != y.shape:
        raise ValueError(
            f"{name} x and y must be of one length; got shapes {x.shape} and {y.shape}."
        )
    return x, y


class _Line:
    """The regression through the origin of some pairs of doses and outcomes."""

    def __init__(self, *pairs: tuple[Array, Array]) -> None:
        self._blocks = [
            (x[start : start + _BLOCK_ROWS], y[start : start + _BLOCK_ROWS])
            for x, y in pairs
            for start in range(0, len(x), _BLOCK_ROWS)
        ]
        sums = np.sum([(x.sum(), x @ x, x @ y) for x, y in self._blocks], axis=0)
        self._constant_slope, _, self._coef = sums / (sums[1] or np.inf)
        self.moments, self.residual_squares = FourthMoments(), 0.0
        self._size = self._overlap = 0.0
        for x, y in self._blocks:
            self.moments = self.moments.after(x, y, float(self._coef))
            ones, residuals = self._residuals(x, y)
            self.residual_squares += float(residuals @ residuals)
            self._size += float(ones @ ones)
            self._overlap += float(ones @ residuals)

    def refuse_intercept(self, name: str) -> None:
        """Refuse outcomes whose line misses the origin, which would be mistaken for a slope."""
        rows, size = self.moments.rows, self._size
        # At one dose other than 0, an intercept cannot be told from the slope.
        if rows < 4 or size < 1e-12 * rows:
            return
        intercept, usual, robust = self._overlap / size, 0.0, 0.0
        for ones, residuals in starmap(self._residuals, self._blocks):
            residuals -= intercept * ones
            usual += float(residuals @ residuals) / (rows - 2)
            residuals *= ones
            robust += float(residuals @ residuals) / size
        # The larger of the usual and the robust variance, since noise may grow with the dose.
        se = (max(usual, robust) / size) ** 0.5
        if abs(intercept) > -special.stdtrit(rows - 2, _FALSE_REFUSALS / 2) * se:
            raise ValueError(
                f"The {name} outcomes have an intercept of {intercept:.4g} (se {se:.2g}), but raw "
                "channels must have a mean of 0 at dose 0. Use Evidence.from_frames, which fits an "
                "intercept, or subtract a baseline that you know."
            )

    def _residuals(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return what the doses leave of a constant, and of the outcomes."""
        return 1 - self._constant_slope * x, y - self._coef * x
