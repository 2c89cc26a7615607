"""All that a rule may see."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal, Self

import numpy as np
from scipy import special

from repairkit.counts import pooled_dof
from repairkit.model.bounds import Bounds, clip_size
from repairkit.model.evidence_checks import DOFS, PER_DRAW, check_fields, check_one_data_set
from repairkit.model.field_store import FieldStore, derived
from repairkit.model.study import Study
from repairkit.model.summary_fields import summary_fields
from repairkit.tables.channels import summarise_channels
from repairkit.tables.reading import TableRoles
from repairkit.tables.summary import summarise_tables
from repairkit.validation import Array, Mask, Seed, Values, check_generator

#: For each sample, the three fields that se² = variance / count ties together.
_TIED_FIELDS = (
    ("observational_se", "observational_variance", "m"),
    ("experimental_se", "experimental_variance", "k"),
)
#: An undeclared V* is V̂'s upper confidence limit at this one-sided error rate.
_VARIANCE_BOUND_RATE = 1e-3


class VariancesWithheld(ValueError):
    """A rule asked for the variance channel of real data that contradict their bounds."""


class Evidence(FieldStore):
    """The statistics of one data set, or of many simulated draws. It is immutable.

    It holds two estimates of one effect, ĉ ~ N(c, τ/m) from a log and M ~ N(θ, V/k) from an
    experiment, with their errors. Fields are scalars for one data set and have a first axis of
    draws for many, so one vectorised rule serves both. Build it with `from_frames`, `from_summary`
    or `from_arrays`. The constructor takes the model's own statistics, as a policy has them.

    Parameters
    ----------
    observational_coef, observational_variance : float or ndarray
        ĉ and τ̂.
    experimental_coef, experimental_variance : float or ndarray
        M and V̂. Where k = 0 there is no M: it stands at the reference, with an infinite error.
    m, n, k : float or ndarray
        The counts, such that se(ĉ)² = τ̂/m and se(M)² = V̂/k. For an adaptive policy k is Σx².
    bounds : Bounds, default=Bounds()
        What is declared.
    reference : float or ndarray, optional
        b, the coefficient that a repair is judged against. By default ĉ, clipped to its bound.
    adaptive : bool, default=False
        Whether sampling depended on the data seen so far.
    check_input : bool, default=True
        False skips the checks and copies, for a policy that builds valid float64 arrays itself.
    **fields
        Any of the attributes below, in place of its default.

    Attributes
    ----------
    observational_se, experimental_se : float or ndarray
        The standard errors of ĉ and M. Evidence that was given them derives m and k from them.
    dof, observational_dof : float or ndarray
        Their degrees of freedom: by default n + k − 1 and m − 1, and infinite for an exact error.
    observational_variance_dof, experimental_variance_dof : float or ndarray
        Degrees of freedom of Gaussian variances as precise as τ̂ and V̂; 0 where a variance was
        not measured.
    diagnostic_draws : float or ndarray
        The number of diagnostics, which is k unless some had a dose other than ±1.
    budget : tuple of three floats
        The nominal (m, n, k). Give it where the counts differ between draws.
    simulated : bool
        Whether a policy drew this one data set. See `is_simulated`.
    notes : tuple of str
        What a report must mention, such as dropped rows.
    no_verdict_reason : str or None
        Why no interval can be trusted on this data.
    study : Study
        What the numbers are about.

    See Also
    --------
    repairkit.RepairPipeline : Repairs the coefficient, and assesses that repair.

    Examples
    --------
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> evidence.replace(reference=4)
    Evidence(observational=5 (se 0.1), experimental=2 (se 0.5), reference=4, bounds=Bounds())
    """

    observational_coef: Values
    experimental_coef: Values
    n: Values = 0.0
    bounds = Bounds()
    adaptive = False
    simulated = False
    notes: tuple[str, ...] = ()
    no_verdict_reason: str | None = None
    study = Study()
    random_normals: Array | None = None
    #: The shape of one draw's coefficient, which is the last axis of the fields.
    effect_shape: tuple[int, ...] = ()
    #: Set by `without_variance_channel`.
    withholds_variances = False

    def __init__(
        self,
        *,
        observational_coef: Values,
        observational_variance: Values,
        experimental_coef: Values,
        experimental_variance: Values,
        m: Values,
        n: Values,
        k: Values,
        bounds: Bounds | None = None,
        reference: Values | None = None,
        adaptive: bool = False,
        check_input: bool = True,
        **fields: Any,
    ) -> None:
        fields.update(
            observational_coef=observational_coef,
            observational_variance=observational_variance,
            experimental_coef=experimental_coef,
            experimental_variance=experimental_variance,
            m=m,
            n=n,
            k=k,
            bounds=bounds,
            reference=reference,
            adaptive=adaptive,
        )
        self._store(fields, check_input)

    @classmethod
    def from_frames(
        cls,
        observational: Any,
        experimental: Any,
        *,
        treatment: Hashable,
        outcome: Hashable,
        covariates: Iterable[Hashable] | Mapping[str, Iterable[Hashable]] = (),
        treated: Hashable | None = None,
        cheap: Any = None,
        cluster: Hashable | Mapping[str, Hashable] | None = None,
        strata: Hashable | list[Hashable] | None = None,
        propensity: Hashable | float | None = None,
        weights: Hashable | Mapping[str, Hashable] | None = None,
        assignment: Hashable | None = None,
        population: Any = None,
        missing: Literal["raise", "drop"] = "raise",
        bounds: Bounds | None = None,
        reference: float | None = None,
        adaptive: bool = False,
    ) -> Self:
        """Estimate one population's average effect from a log and from an experiment.

        Each table gets Lin's regression, y ~ t + x + t·(x − x̄), where x̄ is the population's mean.
        Errors are HC3 or the cluster jackknife, plus the error of x̄, with Bell–McCaffrey degrees
        of freedom.

        Parameters
        ----------
        observational, experimental : pandas or polars DataFrame, or Arrow table
            The log and the randomised experiment, with no unit in both. Neither is changed. The
            log may be None if ``reference`` is given.
        treatment : column name
            A numeric dose, a boolean, or two labels.
        outcome : column name
            Numeric, boolean, or yes and no.
        covariates : list of column names, default=()
            Numbers get a slope. Text, categoricals and numbers whose values repeat enough get an
            effect for each level. Like ``cluster`` and ``weights``, it may be a dict with the keys
            "observational" and "experimental".
        treated : label, optional
            The treated one of the treatment's two labels.
        cheap : DataFrame, optional
            Further experimental rows, all at one dose. They add to V̂ only.
        cluster : column name, optional
            Rows with the same value in it may be dependent.
        strata : column name or list of them, optional
            The groups within which the experiment was randomised. The log uses them if it has them.
        propensity : column name or float, optional
            Each experimental row's known chance of treatment, or of the ``assignment``.
        weights : column name, optional
            How many members of the population each row stands for. The log and a ``population``
            use the column if they have it.
        assignment : column name, optional
            What was randomised, where not everyone complied. The effect is then that on compliers,
            and its interval is Anderson and Rubin's.
        population : {"experimental", "observational"} or DataFrame, default="experimental"
            Whose average effect is wanted. A frame holds their covariates.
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

        References
        ----------
        Lin (2013), Agnostic notes on regression adjustments to experimental data.

        Examples
        --------
        The effect is 1 in the north and 3 in the south, where few were treated.

        >>> import pandas as pd
        >>> rng = np.random.default_rng(0)
        >>> south = np.arange(40_000) % 2
        >>> t = rng.random(40_000) < np.where(south, 0.1, 0.5)
        >>> y = (1 + 2 * south) * t + rng.standard_normal(40_000)
        >>> experiment = pd.DataFrame({"t": t, "y": y, "south": south})
        >>> evidence = Evidence.from_frames(
        ...     None, experiment, treatment="t", outcome="y", strata="south", reference=5
        ... )
        >>> print(f"{evidence.experimental_coef:.1f} for {evidence.study.population}")
        2.0 for the experiment's population
        """
        if observational is None and reference is None:
            raise ValueError("With no log, give the number to be judged as reference=.")
        roles = TableRoles.checked(
            treatment=treatment,
            outcome=outcome,
            covariates=covariates,
            treated=treated,
            cluster=cluster,
            strata=strata,
            propensity=propensity,
            weights=weights,
            assignment=assignment,
        )
        fields, study = summarise_tables(
            observational,
            experimental,
            roles,
            cheap=cheap,
            population=population,
            missing=missing,
            declares_identity=getattr(bounds, "contamination", None) is not None,
        )
        fields = {"reference": reference, "observational_coef": reference} | fields
        if adaptive and "experimental_variance" not in fields:
            fields["k"] = fields["dof"] + 1
        return cls._of_real_data(**fields, study=Study(**study), bounds=bounds, adaptive=adaptive)

    @classmethod
    def from_summary(
        cls,
        *,
        observational_coef: float,
        observational_se: float,
        experimental_coef: float,
        experimental_se: float,
        dof: float | None = None,
        observational_variance: float | None = None,
        experimental_variance: float | None = None,
        variance_gap_se: float | None = None,
        n: int = 0,
        bounds: Bounds | None = None,
        reference: float | None = None,
        adaptive: bool = False,
    ) -> Self:
        """Build evidence from two estimates and their standard errors, however they were made.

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
        bounds, reference
            As for `Evidence`.
        adaptive : bool, default=False
            Whether the experiment stopped on its own results. The interval then depends on its
            size, so give ``dof`` (about its number of rows) or the two variances.

        Returns
        -------
        Evidence
        """
        given = {
            "observational_coef": observational_coef,
            "observational_se": observational_se,
            "observational_variance": observational_variance,
            "observational_dof": math.inf,
            "experimental_coef": experimental_coef,
            "experimental_se": experimental_se,
            "experimental_variance": experimental_variance,
            "dof": math.inf if dof is None else dof,
            "n": n,
        }
        fields = summary_fields(check_one_data_set(given), variance_gap_se, adaptive)
        return cls._of_real_data(**fields, bounds=bounds, reference=reference, adaptive=adaptive)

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
        return cls._of_real_data(**fields, bounds=bounds, reference=reference, adaptive=adaptive)

    @classmethod
    def _of_real_data(cls, **fields: Any) -> Self:
        return cls.from_fields(**check_one_data_set(fields), simulated=False)

    def _checked(self, given: dict[str, Any]) -> dict[str, Any]:
        return check_fields(given)

    def _store(self, fields: dict[str, Any], check_input: bool) -> None:
        super()._store(fields, check_input)
        if self.has_experiment is not True:
            coef = np.where(self.has_experiment, self.experimental_coef, self.reference)
            coef.setflags(write=False)
            vars(self)["experimental_coef"] = coef[()]

    def replace(self, *, check_input: bool = True, **changes: Any) -> Self:
        """Return a copy with some fields changed, and all that follows from them.

        A new standard error changes the count behind it, and a new count changes the error.
        ``reference=None`` restores the default.
        """
        given = dict(self._given)
        is_users_data = (given | changes).get("simulated") is False
        if check_input and is_users_data and not self.coef_shape:
            changes = check_one_data_set(changes)
        for se, variance, count in _TIED_FIELDS:
            if se in changes and variance in given:
                given |= {name: getattr(self, name) for name in DOFS} | {count: None}
            elif count in changes:
                given |= {variance: getattr(self, variance), se: None}
        return self.from_fields(**given | changes, check_input=check_input)

    def without_variance_channel(self) -> Self:
        """Return a copy that raises `VariancesWithheld` if a rule reads τ̂, or Q or its like.

        However a rule writes V̂ − τ̂, it has to read τ̂. The standard errors stay as they are.
        """
        kept = {name: getattr(self, name) for name in ("observational_se", "m", *DOFS)}
        hidden = {"observational_variance": None, "withholds_variances": True}
        return self.from_fields(**self._given | kept | hidden, check_input=False)

    def __getitem__(self, index: Any) -> Self:
        """Return one draw of a batch, or some of them."""
        if not self.shape:
            raise TypeError("This Evidence holds one data set, so it cannot be indexed.")
        chosen = {name: values[index] for name, values in self._fields_of_draws().items()}
        return self.from_fields(**self._given | chosen | {"simulated": True}, check_input=False)

    def each_draw(self) -> Iterator[Self]:
        """Yield the draws of a batch one by one, more quickly than indexing would."""
        fields, first = self._fields_of_draws(), self._given | {"simulated": True}
        for values in zip(*fields.values(), strict=True):
            draw = object.__new__(type(self))
            draw._store(first | dict(zip(fields, values, strict=True)), check_input=False)
            yield draw

    def _fields_of_draws(self) -> dict[str, Any]:
        return {
            name: values
            for name, values in self._given.items()
            if name in PER_DRAW and getattr(values, "ndim", 0) > len(self.effect_shape)
        }

    def with_random_normals(self, count: int, random_state: Seed = None) -> Self:
        """Return a copy that holds ``count`` new variables for `random_normal` to hand out."""
        normals = check_generator(random_state).standard_normal((*self.coef_shape, count))
        return self.replace(random_normals=normals, check_input=False)

    def random_normal(self, index: int = 0) -> Values:
        """Return a standard normal variable for each draw and effect, independent of the data.

        It is the only randomness that a rule may use. A rule declares how many it needs as
        ``n_random``. One index always gives the same variable, to the learner and the assessor.
        """
        if self.random_normals is None or index >= self.random_normals.shape[-1]:
            raise ValueError(
                f"random_normal({index}) needs a rule that declares n_random = {index + 1} or "
                "more, run by a RepairPipeline or on evidence.with_random_normals(count)."
            )
        return self.random_normals[..., index][()]

    def average(self, values: Values) -> Values:
        """Return each draw's mean of a figure over its effects, of which there is one here."""
        return values

    def is_kept(self, coef: Values) -> Mask:
        """Return whether each draw's coefficient is the reference."""
        kept: Mask = coef == self.reference
        return np.all(kept, axis=-1) if self.effect_shape else kept

    @derived
    def coef_shape(self) -> tuple[int, ...]:
        """The shape of a repaired coefficient: `shape`, and then `effect_shape`."""
        return getattr(self.observational_coef, "shape", ())

    @derived
    def shape(self) -> tuple[int, ...]:
        """``()`` for one data set and ``(draws,)`` for many."""
        return self.coef_shape[: len(self.coef_shape) - len(self.effect_shape)]

    @property
    def is_simulated(self) -> bool:
        """Whether a policy drew it, so that a rule's answer stands even against the bounds."""
        return self.simulated or bool(self.shape)

    @derived
    def has_experiment(self) -> Mask:
        """Whether there is an M. It is plain True if there is one in every draw."""
        found = self.k > 0 if "k" in self._given else np.isfinite(self.experimental_se)
        return True if found is True or np.all(found) else found

    @property
    def has_log(self) -> bool:
        """Whether there is a ĉ. With no log it stands at the reference, with an infinite error."""
        return bool(np.isfinite(self.observational_se).all())

    @property
    def has_own_reference(self) -> bool:
        """Whether the user supplied b, so that √Q says nothing about its distance from θ."""
        return "reference" in self._given

    @property
    def has_variances(self) -> bool:
        """Whether the noise variances were measured, as published estimates may not have them."""
        dof = self.experimental_variance_dof
        return not self.withholds_variances and bool(np.count_nonzero(dof))

    @derived
    def reference(self) -> Values:
        return clip_size(self.observational_coef, self.bounds.c_max)

    @derived
    def observational_se(self) -> Values:
        return np.sqrt(self.observational_variance / self.m)

    @derived
    def experimental_se(self) -> Values:
        return np.sqrt(self.per_diagnostic(self.experimental_variance))

    # An estimate that came without a variance reads as one draw, so V̂/k is always se(M)².

    @derived
    def observational_variance(self) -> Values:
        self._refuse_if_withheld()
        return self.observational_se**2 * self.m

    @derived
    def experimental_variance(self) -> Values:
        count: Values = self.experimental_se**2 * self._given.get("k", 1.0)
        return count

    @derived
    def m(self) -> Values:
        if "observational_variance" not in self._given:
            return 1.0
        return self.observational_variance / self.observational_se**2

    @derived
    def k(self) -> Values:
        if "experimental_variance" not in self._given:
            return 1.0 * self.has_experiment
        return self.experimental_variance / self.experimental_se**2

    @derived
    def diagnostic_draws(self) -> Values:
        return self.k

    @derived
    def dof(self) -> Values:
        return pooled_dof(self.n, self.k) if "k" in self._given else math.inf

    @derived
    def observational_dof(self) -> Values:
        return self.observational_variance_dof if "m" in self._given else math.inf

    @derived
    def observational_variance_dof(self) -> Values:
        return self.m - 1

    @derived
    def experimental_variance_dof(self) -> Values:
        return self.dof if "k" in self._given else 0.0

    @derived
    def budget(self) -> tuple[float, float, float]:
        return float(np.max(self.m)), float(np.max(self.n)), float(np.max(self.k))

    @derived
    def variance_gap(self) -> Values:
        """V̂ − τ̂, which estimates h² under the variance identity."""
        return self.experimental_variance - self.observational_variance

    @derived
    def variance_gap_se(self) -> Values:
        """The standard error of V̂ − τ̂."""
        with np.errstate(divide="ignore"):
            experimental = self.experimental_variance**2 / self.experimental_variance_dof
            observational = self.observational_variance**2 / self.observational_variance_dof
        return np.sqrt(2 * (experimental + observational))

    @derived
    def squared_bias(self) -> Values:
        """Q = clip(V̂ − τ̂, 0, R²). It raises unless contamination is declared."""
        self.require_variance_identity()
        limit = np.inf if self.bounds.h_max is None else self.bounds.h_max**2
        return np.minimum(np.maximum(self.variance_gap, 0.0), limit)

    @property
    def noise_unit(self) -> Values:
        """The unit u that keeps rules free of scale: L, or τ̂ where L is not declared."""
        return self.bounds.tau_min or self.observational_variance

    @property
    def auxiliary_precision(self) -> Values:
        """E = 1/m + 1/(n+k) + (Δ/u)², the order of Q's squared error. It raises where Q does."""
        contamination = self.require_variance_identity()
        return (
            1 / (self.observational_variance_dof + 1)
            + 1 / (self.experimental_variance_dof + self.has_experiment)
            + (contamination / self.noise_unit) ** 2
        )

    @property
    def variance_bound(self) -> Values:
        """V* as declared, or else the one-sided 99.9% upper confidence limit of V̂."""
        declared = self.bounds.variance_max
        if declared is not None:
            return declared
        measured_dof = self.experimental_variance_dof
        half_dof = np.where(measured_dof > 0, measured_dof, self.dof) / 2
        quantile = special.gammaincinv(half_dof, _VARIANCE_BOUND_RATE) / half_dof
        return self.experimental_variance / np.where(np.isinf(half_dof), 1.0, quantile)[()]

    def per_diagnostic(self, values: Values) -> Values:
        """Return positive ``values`` divided by k, which is infinite where k = 0."""
        if self.has_experiment is True:
            return values / self.k
        with np.errstate(divide="ignore"):
            return np.divide(values, self.k)

    def require_variance_identity(self) -> float:
        """Return the declared contamination Δ, and refuse if V̂ − τ̂ says nothing about h²."""
        self._refuse_if_withheld()
        if self.bounds.contamination is None:
            raise ValueError(
                "This rule needs Q, the squared bias read from the two noise variances, but "
                "contamination=None: the variance identity V − τ = h² is not declared. Pass "
                "bounds=Bounds(contamination=...) with a value >= 0 if you can vouch for it."
            )
        if not self.has_variances:
            raise ValueError(
                "This rule needs Q, but the evidence holds no noise variances. Pass "
                "observational_variance and experimental_variance to Evidence.from_summary."
            )
        return self.bounds.contamination

    def require_default_reference(self, rule: object) -> None:
        """Refuse a rule that treats √Q as the distance from b to θ, if the user supplied b."""
        if self.has_own_reference:
            raise ValueError(
                f"{type(rule).__name__} takes √Q for the error of the reference, but Q describes "
                f"the observational coefficient, and this evidence has its own reference. Use "
                f"reference=None, or a rule that takes any reference, such as Stein or Posterior."
            )

    def _refuse_if_withheld(self) -> None:
        if self.withholds_variances:
            raise VariancesWithheld("The data contradict their bounds, so τ̂ and Q are withheld.")

    def __repr__(self) -> str:
        if self.shape:
            body = f"{self.shape[0]} draws"
        else:
            body = (
                f"observational={self.observational_coef:.6g} (se {self.observational_se:.3g}), "
                f"experimental={self.experimental_coef:.6g} (se {self.experimental_se:.3g}), "
                f"reference={self.reference:.6g}"
            )
        return f"Evidence({body}{', adaptive' if self.adaptive else ''}, bounds={self.bounds})"
