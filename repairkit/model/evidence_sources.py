"""The three ways in which a user's data become an `Evidence`."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from repairkit.model.bounds import Bounds
from repairkit.model.evidence_checks import check_positive
from repairkit.tables.channels import summarise_channels
from repairkit.tables.reading import Roles
from repairkit.tables.summary import summarise_tables
from repairkit.validation import Values

#: So many degrees of freedom that a t quantile is the normal one.
EXACT_DOF = 1e30


class EvidenceSources:
    """The constructors that `Evidence` inherits."""

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None: ...

    @classmethod
    def from_arrays(
        cls,
        observational: tuple[Any, Any],
        cheap: Any = None,
        diagnostic: tuple[Any, Any] | None = None,
        *,
        bounds: Bounds | None = None,
        reference: float | None = None,
        adaptive: bool = False,
    ) -> Self:
        """Summarise the model's three raw channels, which have no intercept.

        The errors of ĉ and M are the model's, and that of V̂ − τ̂ allows for kurtosis.

        Parameters
        ----------
        observational : pair of 1-D arrays
            Doses x and outcomes y. Variances are expressed per unit of the mean of x².
        cheap : 1-D array, optional
            Experimental outcomes at dose 0.
        diagnostic : pair of 1-D arrays, optional
            Randomised doses x and their outcomes y.
        bounds, reference, adaptive
            As for `Evidence`.

        Returns
        -------
        Evidence
        """
        fields = summarise_channels(observational, cheap, diagnostic)
        return cls(**fields, bounds=bounds, reference=reference, adaptive=adaptive)

    @classmethod
    def from_summary(
        cls,
        *,
        observational_coef: Values,
        observational_se: Values,
        experimental_coef: Values,
        experimental_se: Values,
        dof: Values = None,
        observational_variance: Values = None,
        experimental_variance: Values = None,
        variance_gap_se: Values = None,
        n: Values = 0,
        bounds: Bounds | None = None,
        reference: Values = None,
        adaptive: bool = False,
    ) -> Self:
        """Build evidence from published estimates and their standard errors.

        Parameters
        ----------
        observational_coef, observational_se, experimental_coef, experimental_se : float
            The two estimates and their errors.
        dof : float, optional
            Degrees of freedom of ``experimental_se``. By default it is taken as exact.
        observational_variance, experimental_variance : float, optional
            τ̂ and V̂, in squared units of the coefficient. Rules that need Q need both.
        variance_gap_se : float, optional
            The standard error of V̂ − τ̂. By default the Gaussian one, which is too small for
            heavy-tailed outcomes.
        n : int, default=0
            The number of cheap draws behind V̂.
        bounds, reference, adaptive
            As for `Evidence`.

        Returns
        -------
        Evidence
        """
        return cls(
            observational_coef=observational_coef,
            experimental_coef=experimental_coef,
            dof=EXACT_DOF if dof is None else dof,
            observational_dof=EXACT_DOF,
            **_counts_from_errors(
                observational_se,
                experimental_se,
                observational_variance,
                experimental_variance,
                variance_gap_se,
                n,
            ),
            bounds=bounds,
            reference=reference,
            adaptive=adaptive,
            simulated=False,
        )

    @classmethod
    def from_frames(
        cls,
        observational: Any,
        experimental: Any,
        *,
        treatment: Hashable,
        outcome: Hashable,
        covariates: Iterable[Hashable] = (),
        treated: Hashable | None = None,
        cheap: Any = None,
        cluster: Hashable | None = None,
        missing: Literal["raise", "drop"] = "raise",
        bounds: Bounds | None = None,
        reference: float | None = None,
        adaptive: bool = False,
    ) -> Self:
        """Regress the outcome on the treatment, an intercept and the covariates in two tables.

        Errors are HC3, or the cluster jackknife, with Bell–McCaffrey degrees of freedom.

        Parameters
        ----------
        observational, experimental : pandas or polars DataFrame
            The log and the randomised experiment, with no unit in both. Neither is changed.
        treatment : column name
            A numeric dose, a boolean, or two labels.
        outcome : column name
            Numeric or boolean.
        covariates : list of column names, default=()
            Numeric columns get a slope. Text and categorical ones get an effect for each level.
        treated : label, optional
            The treated one of the treatment's two labels.
        cheap : DataFrame, optional
            Further experimental rows, all at one dose. They add to V̂ only.
        cluster : column name, optional
            Rows with the same value in it may be dependent. Every table needs the column.
        missing : {"raise", "drop"}, default="raise"
            What to do with rows that hold a missing or infinite value. The report counts the
            dropped ones.
        bounds, reference, adaptive
            As for `Evidence`.

        Returns
        -------
        Evidence

        Raises
        ------
        ValueError
            If the tables cannot give an answer. It names the sample, the column and the cause.
        """
        roles = Roles.checked(treatment, outcome, covariates, cluster, treated)
        is_declared = getattr(bounds, "contamination", None) is not None
        fields = summarise_tables(observational, experimental, cheap, roles, missing, is_declared)
        return cls(**fields, bounds=bounds, reference=reference, adaptive=adaptive)


def _counts_from_errors(
    observational_se: Values,
    experimental_se: Values,
    observational_variance: Values,
    experimental_variance: Values,
    variance_gap_se: Values,
    n: Values,
) -> dict[str, Values]:
    """Return the variances and effective counts that give two published standard errors."""
    observational_noise = check_positive("observational_se", observational_se) ** 2
    experimental_noise = check_positive("experimental_se", experimental_se) ** 2
    n = check_positive("n", n, or_zero=True)
    if np.any(n % 1):
        raise ValueError(f"n must be a whole number; got {n}.")
    tau_dof: Values
    variance_dof: Values
    if observational_variance is None and experimental_variance is None and variance_gap_se is None:
        # Each estimate counts as one draw, and there is no variance channel.
        tau, variance, tau_dof, variance_dof = observational_noise, experimental_noise, 0, 0
    else:
        tau = check_positive("observational_variance", observational_variance)
        variance = check_positive("experimental_variance", experimental_variance)
        tau_dof = tau / observational_noise - 1
        variance_dof = variance / experimental_noise + n - 1
        if variance_gap_se is not None:
            gap_noise = check_positive("variance_gap_se", variance_gap_se) ** 2
            tau_dof = variance_dof = 2 * (tau**2 + variance**2) / gap_noise
        elif np.any(np.minimum(tau_dof, variance_dof) < 1 - 1e-9):
            raise ValueError(
                "Each variance must be at least twice its squared standard error, or too few "
                f"samples stand behind it; got observational_variance={tau} and "
                f"experimental_variance={variance}."
            )
    return {
        "observational_variance": tau,
        "experimental_variance": variance,
        "m": tau / observational_noise,
        "n": n,
        "k": variance / experimental_noise,
        "observational_variance_dof": tau_dof,
        "experimental_variance_dof": variance_dof,
    }
