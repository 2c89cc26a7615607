"""From the rows of the three raw channels to the fields of an `Evidence`."""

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


def summarise_channels(observational: Any, cheap: Any, diagnostic: Any) -> dict[str, Values]:
    """Return the sufficient statistics of the three raw channels."""
    observational_x, observational_y = check_pair("observational", observational)
    x, y = check_pair("diagnostic", diagnostic)
    cheap_y = check_values("cheap", () if cheap is None else cheap)
    m, n, _ = check_budget(len(observational_y), len(cheap_y), len(y))
    if not observational_x.any():
        raise ValueError("observational x must have a dose other than 0; got only zeros.")
    observational_coef, observational_energy = _fit_through_origin(observational_x, observational_y)
    experimental_coef, energy = _fit_through_origin(x, y)
    dose_unit = observational_x @ observational_x / m
    dof = n + len(y) - int(x.any())
    if not (observational_energy and (energy or cheap_y.any())):
        sample = "cheap and diagnostic" if observational_energy else "observational"
        raise ValueError(f"The {sample} outcomes must show noise; got an exact fit.")
    _refuse_intercept("observational", observational_x, observational_y)
    _refuse_intercept("cheap and diagnostic", np.append(x, np.zeros(n)), np.append(y, cheap_y))
    tau = observational_energy / (m - 1) / dose_unit
    variance = (energy + cheap_y @ cheap_y) / dof / dose_unit
    log = FourthMoments().after(observational_x, observational_y, observational_coef)
    experiment = FourthMoments().after(x, y, experimental_coef)
    experiment = experiment.after(np.zeros(n), cheap_y, experimental_coef)
    return {
        "observational_coef": observational_coef,
        "observational_variance": tau,
        "experimental_coef": experimental_coef,
        "experimental_variance": variance,
        "m": m,
        "n": n,
        "k": x @ x / dose_unit,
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


def _refuse_intercept(name: str, x: Array, y: Array) -> None:
    """Refuse outcomes whose line misses the origin, which would be mistaken for a slope."""
    ones = _less(1.0, x.sum() / (x @ x or 1.0), x)
    # At one dose other than 0, an intercept cannot be told from the slope.
    if len(y) < 4 or ones @ ones < 1e-12 * len(y):
        return
    residuals = _less(y, _slope(x, y), x)
    intercept = _slope(ones, residuals)
    residuals = _less(residuals, intercept, ones)
    usual, size = residuals @ residuals / (len(y) - 2), ones @ ones
    residuals *= ones
    # The larger of the usual and the robust variance, since noise may grow with the dose.
    variance = max(usual, residuals @ residuals / size) / size
    if intercept**2 > special.stdtrit(len(y) - 2, _FALSE_REFUSALS / 2) ** 2 * variance:
        raise ValueError(
            f"The {name} outcomes have an intercept of {intercept:.4g} (se {variance**0.5:.2g}), "
            "but raw channels must have a mean of 0 at dose 0. Use Evidence.from_frames, which "
            "fits an intercept, or subtract a baseline that you know."
        )


def _fit_through_origin(x: Array, y: Array) -> tuple[float, float]:
    coef = _slope(x, y)
    residuals = _less(y, coef, x)
    return coef, float(residuals @ residuals)


def _slope(x: Array, y: Array) -> float:
    return float(x @ y / (x @ x or np.inf))


def _less(y: Values, coef: float, x: Array) -> Array:
    """Return y − coef·x in one new array, since fetching memory costs more than the sums."""
    result = -coef * x
    result += y
    return result
