"""All that a rule may see."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np
from scipy import special

from repairkit.counts import pooled_dof
from repairkit.model.bounds import Bounds, clip_size
from repairkit.model.evidence_checks import DOFS, check_fields, check_positive
from repairkit.model.evidence_sources import EvidenceSources
from repairkit.validation import Values

T = TypeVar("T")


def _read_only(values: Values) -> Values:
    if isinstance(values, np.ndarray):
        values.setflags(write=False)
    return values


class Evidence(EvidenceSources):
    """The statistics of one data set, or of many simulated draws. It is immutable.

    Fields are scalars for one data set and 1-D arrays for many draws, so one vectorised rule
    serves both. Build it with `from_frames`, `from_arrays` or `from_summary`; a custom policy
    calls the constructor.

    Parameters
    ----------
    observational_coef, observational_variance : float or ndarray
        ĉ and τ̂.
    experimental_coef, experimental_variance : float or ndarray
        M and V̂. Where k = 0 there is no M: it stands at the reference, with an infinite error.
    m, n, k : float or ndarray
        The counts, such that se(ĉ)² = τ̂/m and se(M)² = V̂/k. For real tables they are effective
        counts, and for an adaptive policy k is Σx².
    bounds : Bounds, default=Bounds()
        What is declared.
    reference : float or ndarray, optional
        b, the coefficient that a repair is judged against. By default ĉ, clipped to its bound.
    adaptive : bool, default=False
        Whether sampling depended on the data seen so far.
    dof : float or ndarray, optional
        Degrees of freedom of se(M). By default n + k − 1.
    observational_variance_dof, experimental_variance_dof : float or ndarray, optional
        Degrees of freedom of Gaussian variances as precise as τ̂ and V̂; 0 where a variance was
        not measured. By default m − 1 and ``dof``.
    observational_dof : float or ndarray, optional
        Degrees of freedom of se(ĉ). By default those of τ̂.
    budget : tuple of three floats, optional
        The nominal (m, n, k), where the counts differ between draws.
    simulated : bool, optional
        Whether a policy drew it, so that a rule's answer stands even if the draw contradicts the
        bounds. By default a batch is, and one data set is not.
    notes : tuple of str, default=()
        What a report must mention, such as dropped rows.
    no_verdict_reason : str, optional
        Why no interval can be trusted on this data.
    check_input : bool, default=True
        False skips the checks and copies, for a policy that builds valid float64 arrays itself.

    Attributes
    ----------
    observational_se, experimental_se : float or ndarray
        The standard errors of ĉ and M.
    variance_gap, variance_gap_se : float or ndarray
        V̂ − τ̂, which estimates h² under the variance identity, and its standard error.
    is_simulated : bool
        Whether a policy drew it.
    shape : tuple
        ``()`` for one data set and ``(draws,)`` for many.
    """

    observational_coef: Values
    observational_variance: Values
    experimental_coef: Values
    experimental_variance: Values
    reference: Values
    m: Values
    n: Values
    k: Values
    dof: Values
    observational_dof: Values
    observational_variance_dof: Values
    experimental_variance_dof: Values
    bounds: Bounds
    adaptive: bool
    is_simulated: bool
    notes: tuple[str, ...]
    no_verdict_reason: str | None
    shape: tuple[int, ...]
    _given: dict[str, Any]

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
        reference: Values = None,
        adaptive: bool = False,
        dof: Values = None,
        observational_variance_dof: Values = None,
        experimental_variance_dof: Values = None,
        observational_dof: Values = None,
        budget: tuple[float, float, float] | None = None,
        simulated: bool | None = None,
        notes: tuple[str, ...] = (),
        no_verdict_reason: str | None = None,
        check_input: bool = True,
    ) -> None:
        given = dict(locals())
        del given["self"], given["check_input"]
        if bounds is None:
            given["bounds"] = Bounds()
        if check_input:
            given = check_fields(given)
        shape = getattr(given["observational_coef"], "shape", ())
        if simulated is None:
            given["simulated"] = bool(shape)
        state = vars(self)
        state.update(given, _given=given, shape=shape)
        del state["budget"]
        state["is_simulated"] = state.pop("simulated")
        if reference is None:
            state["reference"] = clip_size(self.observational_coef, self.bounds.c_max)
        if dof is None:
            state["dof"] = pooled_dof(self.n, self.k)
        if observational_variance_dof is None:
            state["observational_variance_dof"] = self.m - 1
        if observational_dof is None:
            state["observational_dof"] = self.observational_variance_dof
        if experimental_variance_dof is None:
            state["experimental_variance_dof"] = self.dof
        if isinstance(self.k, np.ndarray) or self.k == 0:
            coef: Values = np.where(self.k > 0, self.experimental_coef, self.reference)
            state["experimental_coef"] = coef[()]
        for values in state.values():
            if type(values) is np.ndarray:
                values.setflags(write=False)

    def replace(self, *, check_input: bool = True, **changes: Any) -> Self:
        """Return a copy with some fields changed, and all that follows from them.

        A new standard error changes the count behind it. ``reference=None`` restores the default.
        """
        given = self._given | changes
        for side, count in (("observational", "m"), ("experimental", "k")):
            if f"{side}_se" in given:
                se = check_positive(f"{side}_se", given.pop(f"{side}_se"))
                given[count] = given[f"{side}_variance"] / se**2
                given.update({name: changes.get(name, getattr(self, name)) for name in DOFS})
        if len(given) > len(self._given):
            raise ValueError(
                f"replace cannot set {', '.join(sorted(given.keys() - self._given.keys()))}; "
                f"it takes the two standard errors and {', '.join(self._given)}."
            )
        return type(self)(**given, check_input=check_input)

    def __getitem__(self, index: Any) -> Self:
        """Return one draw of a batch, or some of them."""
        if not self.shape:
            raise TypeError("This Evidence holds one data set, so it cannot be indexed.")
        arrays = {key: at for key, at in self._given.items() if isinstance(at, np.ndarray)}
        chosen = {key: values[index] for key, values in arrays.items()}
        return self.replace(**chosen, check_input=False)

    def shared(self, compute: Callable[[Self], T]) -> T:
        """Return ``compute(self)``, worked out once for all the rules that ask for it."""
        memo: dict[Any, T] = vars(self).setdefault("_memo", {})
        if compute not in memo:
            memo[compute] = compute(self)
        return memo[compute]

    @property
    def budget(self) -> tuple[float, float, float]:
        """The nominal counts (m, n, k): a policy's caps, or else the counts themselves."""
        m, n, k = self._given["budget"] or map(np.max, (self.m, self.n, self.k))
        return float(m), float(n), float(k)

    @property
    def has_own_reference(self) -> bool:
        """Whether the user supplied b, so that √Q says nothing about its distance from θ."""
        return self._given["reference"] is not None

    @cached_property
    def observational_se(self) -> Values:
        return _read_only(np.sqrt(self.observational_variance / self.m))

    @cached_property
    def experimental_se(self) -> Values:
        return _read_only(np.sqrt(self.per_diagnostic(self.experimental_variance)))

    @cached_property
    def variance_gap(self) -> Values:
        return _read_only(self.experimental_variance - self.observational_variance)

    @cached_property
    def variance_gap_se(self) -> Values:
        with np.errstate(divide="ignore"):
            experimental = self.experimental_variance**2 / self.experimental_variance_dof
            observational = self.observational_variance**2 / self.observational_variance_dof
        return _read_only(np.sqrt(2 * (experimental + observational)))

    @cached_property
    def squared_bias(self) -> Values:
        """Q = clip(V̂ − τ̂, 0, R²). It raises unless contamination is declared."""
        self.require_variance_identity()
        limit = np.inf if self.bounds.h_max is None else self.bounds.h_max**2
        return _read_only(np.minimum(np.maximum(self.variance_gap, 0.0), limit))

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
            + 1 / (self.experimental_variance_dof + (self.k > 0))
            + (contamination / self.noise_unit) ** 2
        )

    @property
    def variance_bound(self) -> Values:
        """V* as declared, or else the one-sided 99.9% upper confidence limit of V̂."""
        declared = self.bounds.variance_max
        if declared is not None:
            return declared
        measured = self.experimental_variance_dof > 0
        half_dof = np.where(measured, self.experimental_variance_dof / 2, self.dof / 2)
        return self.experimental_variance * half_dof / special.gammaincinv(half_dof, 1e-3)

    def per_diagnostic(self, values: Values) -> Values:
        """Return positive ``values`` divided by k, which is infinite where k = 0."""
        if isinstance(self.k, float) and self.k > 0:
            return values / self.k
        with np.errstate(divide="ignore"):
            return np.divide(values, self.k)

    def require_variance_identity(self) -> float:
        """Return the declared contamination Δ, and refuse if V̂ − τ̂ says nothing about h²."""
        if self.bounds.contamination is None:
            raise ValueError(
                "This rule needs Q, the squared bias read from the two noise variances, but "
                "contamination=None: the variance identity V − τ = h² is not declared. Pass "
                "bounds=Bounds(contamination=...) with a value >= 0 if you can vouch for it."
            )
        if isinstance(self.experimental_variance_dof, float) and not self.experimental_variance_dof:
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

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"Evidence is immutable; use replace({name}=...).")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._given, check_input=False), ()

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
