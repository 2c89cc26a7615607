"""From published estimates to the fields of an `Evidence`."""

import math
from typing import Any

from repairkit.validation import check_count, check_positive


def summary_fields(given: dict[str, Any], variance_gap_se: Any, adaptive: bool) -> dict[str, Any]:
    """Add the precision of the noise variances, which is none if they were not given."""
    n = check_count("n", given["n"])
    tau, variance = given["observational_variance"], given["experimental_variance"]
    errors = [check_positive(name, given[name]) for name in ("observational_se", "experimental_se")]
    if tau is None and variance is None and variance_gap_se is None:
        unmeasured = {"observational_variance_dof": 0, "experimental_variance_dof": 0}
        return given | unmeasured | ({"k": _size(given["dof"])} if adaptive else {})
    tau = check_positive("observational_variance", tau)
    variance = check_positive("experimental_variance", variance)
    tau_dof, variance_dof = tau / errors[0] ** 2 - 1, variance / errors[1] ** 2 + n - 1
    if variance_gap_se is not None:
        gap_noise = check_positive("variance_gap_se", variance_gap_se) ** 2
        tau_dof = variance_dof = 2 * (tau**2 + variance**2) / gap_noise
    elif min(tau_dof.item(), variance_dof.item()) < 1 - 1e-9:
        raise ValueError(
            "Each variance must be at least twice its squared standard error, or too few samples "
            f"stand behind it; got observational_variance={tau} and "
            f"experimental_variance={variance}."
        )
    dofs = {"observational_variance_dof": tau_dof, "experimental_variance_dof": variance_dof}
    return given | dofs


def _size(dof: float) -> Any:
    """Return the number of draws, on which an interval that allows for stopping depends."""
    if dof == math.inf:
        raise ValueError(
            "With adaptive=True the interval depends on the size of the experiment. Pass dof, "
            "which is its number of rows less the number of fitted coefficients."
        )
    return check_positive("dof", dof) + 1
