"""All that a rule may see, when there are many effects."""

import math
from collections.abc import Callable, Hashable
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from repairkit.model.evidence import Evidence
from repairkit.model.field_store import derived
from repairkit.model.labelled import align_whole, labels_of
from repairkit.model.noise import Noise
from repairkit.model.pairs import Pairs
from repairkit.model.vector_checks import PER_EFFECT, check_vector_fields
from repairkit.model.vector_summary import vector_summary_fields
from repairkit.model.vector_tables import vector_table_fields
from repairkit.tables.effects import estimate_effects
from repairkit.tables.reading import TableRoles
from repairkit.validation import Array, Mask, Values

#: Draws are worked on in blocks of about this many numbers, so that the arrays stay in the cache.
_BLOCK_SIZE = 8192


class VectorEvidence(Evidence):
    """Two estimates of each of d effects: ĉ from a log, and M ~ N(θ, Σ) from an experiment.

    It has the fields of `Evidence` with a last axis of effects, so an elementwise rule runs on
    both. The loss of a repair a is Σᵢ wᵢ(aᵢ − θᵢ)², where w is the importance of the tested
    effects, scaled to sum to 1. An untested effect has M = b and an infinite error.

    Build it with `from_summary` or `from_frames`. The constructor takes arrays, of shape (d,) or
    (draws, d), as a scenario has them.

    Parameters
    ----------
    observational_coef, experimental_coef, experimental_se : ndarray
    check_input : bool, default=True
        False skips the checks and copies.
    **fields
        ``observational_se``, ``reference``, ``dof``, or any attribute below.

    Attributes
    ----------
    labels : pandas.Index
        The effects, in the order of the last axis.
    correlation : ndarray of shape (d, d), or None if the experiment's errors are independent
    importance : ndarray of shape (d,)
        It sums to 1.
    features : ndarray of shape (d, count)
        What is known about each effect, and may explain its bias.
    feature_names : tuple

    See Also
    --------
    repairkit.learners.Recalibrate : The default learner for it.

    Examples
    --------
    >>> evidence = VectorEvidence.from_summary(
    ...     observational_coef={"search": 3.1, "social": 2.0, "radio": 1.2},
    ...     observational_se=0.05,
    ...     experimental_coef={"social": 1.1, "search": 2.2},
    ...     experimental_se={"search": 0.3, "social": 0.4},
    ... )
    >>> evidence
    VectorEvidence(3 effects, 2 tested)
    >>> evidence.experimental_coef, evidence.experimental_se
    (array([2.2, 1.1, 1.2]), array([0.3, 0.4, inf]))
    """

    correlation: Array | None = None

    def __init__(
        self,
        *,
        observational_coef: Any,
        experimental_coef: Any,
        experimental_se: Any,
        check_input: bool = True,
        **fields: Any,
    ) -> None:
        fields.update(
            observational_coef=observational_coef,
            experimental_coef=experimental_coef,
            experimental_se=experimental_se,
        )
        self._store(fields, check_input)

    @classmethod
    def from_summary(  # type: ignore[override]
        cls,
        *,
        observational_coef: Any,
        experimental_coef: Any,
        observational_se: Any = 0.0,
        experimental_se: Any = None,
        experimental_cov: Any = None,
        dof: Any = None,
        importance: Any = None,
        features: Any = None,
        reference: Any = None,
    ) -> Self:
        """Build evidence from estimates and their errors, however they were made.

        A Series or a dict is matched by label, a list by position, and one number serves all.

        Parameters
        ----------
        observational_coef, observational_se : Series, dict or list
            The log's estimate of every effect, and its error.
        experimental_coef : Series, dict or list
            An effect that is left out, or is NaN, was not tested.
        experimental_se : Series, dict or list, optional
            The errors, if they are independent.
        experimental_cov : DataFrame or 2-D array, optional
            Their covariance, if they are not, as when arms share a control group.
        dof : Series, dict or list, optional
            The degrees of freedom of each error, which is about its number of rows. By default
            the errors are taken as exact.
        importance : Series, dict or list, optional
            How much each effect counts, on any scale. By default all count alike.
        features : DataFrame, Series or array, optional
            A row for each effect, of numbers or text that may explain its bias.
        reference : Series, dict or list, optional
            What a repair is judged against. By default ``observational_coef``.

        Returns
        -------
        VectorEvidence
        """
        given = {name: value for name, value in locals().items() if name != "cls"}
        return cls.from_fields(**vector_summary_fields(given))

    @classmethod
    def from_frames(
        cls,
        observational: Any,
        experimental: Any,
        *,
        control: Hashable | None = None,
        by: Hashable | list[Hashable] | None = None,
        importance: Any = None,
        features: Any = None,
        reference: Any = None,
        population: Any = None,
        missing: Literal["raise", "drop"] = "raise",
        **roles: Any,
    ) -> Self:
        """Estimate the effect of each arm in each segment, from a log and from an experiment.

        Each is estimated as `Evidence.from_frames` would, and the covariance from a shared control
        or cluster is kept. An effect that the experiment cannot estimate counts as untested, one
        that the log cannot is left out, and the report gives the reasons.

        Parameters
        ----------
        observational, experimental : DataFrame
            The log may be None if ``reference`` is given.
        control : label, optional
            The arm that the others are compared with.
        by : column name or list of them, optional
            The segments. With several arms too, a label is the pair (arm, segment).
        importance : Series or dict, optional
            By default each segment's share of the population.
        features, reference
            As for `from_summary`.
        population, missing, **roles
            As for `Evidence.from_frames`: ``treatment`` and ``outcome``, and any of
            ``covariates``, ``treated``, ``cluster``, ``strata``, ``propensity``, ``weights`` and
            ``assignment``. With several arms, ``propensity`` is the chance of the row's own arm,
            or a dict by arm.

        Returns
        -------
        VectorEvidence
        """
        if observational is None and reference is None:
            raise ValueError("With no log, give the numbers to be judged as reference=.")
        effects = estimate_effects(
            observational,
            experimental,
            TableRoles.checked(**roles),
            control=control,
            by=by,
            population=population,
            missing=missing,
        )
        return cls.from_fields(**vector_table_fields(effects, reference, importance, features))

    @classmethod
    def from_arrays(cls, *_: Any, **__: Any) -> Self:
        """Refuse: the paper's three channels describe one effect."""
        raise TypeError("from_arrays is for one effect. Use from_summary or from_frames.")

    def _checked(self, given: dict[str, Any]) -> dict[str, Any]:
        return check_vector_fields(given)

    def replace(self, *, check_input: bool = True, **changes: Any) -> Self:
        """Return a copy with some fields changed. A Series or a dict is matched by label."""
        for name in changes.keys() & {*PER_EFFECT, "importance"} if check_input else ():
            changes[name] = self.in_order(name, changes[name])
        return self.from_fields(**self._given | changes, check_input=check_input)

    def in_order(self, name: str, values: Any) -> Any:
        """Return a Series or a dict in the order of `labels`, and anything else as it is."""
        return values if labels_of(name, values) is None else align_whole(name, values, self.labels)

    def _fields_of_draws(self) -> dict[str, Any]:
        fields = super()._fields_of_draws()
        if self.correlation is not None and self.correlation.ndim > 2:
            fields["correlation"] = self.correlation
        return fields

    def in_blocks(self, compute: Callable[[Self], Array]) -> Array:
        """Return ``compute(self)``, whose first axis is draws, from a few draws at a time."""
        step = max(_BLOCK_SIZE // len(self.labels), 1)
        if not self.shape or self.shape[0] <= step:
            return compute(self)
        starts = range(0, self.shape[0], step)
        return np.concatenate([compute(self[start : start + step]) for start in starts])

    def average(self, values: Values) -> Values:
        """Return each draw's mean over the tested effects, weighted by their importance."""
        mean: Values = self.of_tested(values) @ self.pairs.importance
        return mean

    def is_kept(self, coef: Values) -> Mask:
        """Return whether each draw keeps the reference of every effect that counts."""
        return self.average(1.0 * (coef != self.reference)) == 0

    def of_tested(self, values: Values) -> Array:
        """Return the entries of the tested effects."""
        whole = np.broadcast_to(values, np.shape(values) or self.effect_shape)
        return whole if self.has_experiment is True else whole[..., self.is_tested]

    def with_tested(self, tested: Array, others: Values) -> Array:
        """Return an entry for every effect, from those of the tested ones and of all."""
        if self.has_experiment is True:
            return tested
        whole = np.array(np.broadcast_to(others, tested.shape[:-1] + self.effect_shape))
        whole[..., self.is_tested] = tested
        return whole

    @derived
    def pairs(self) -> Pairs:
        """The tested effects alone, as the mathematics takes them."""
        correlation, tested = self.correlation, self.is_tested
        if correlation is not None:
            correlation = correlation[..., tested, :][..., tested]
        reference, reference_se, se, dof = (
            self.of_tested(_shared_by_draws(values))
            for values in (self.reference, self.reference_se, self.experimental_se, self.dof)
        )
        importance = self.importance[tested]
        return Pairs(
            reference,
            reference_se,
            self.of_tested(self.experimental_coef),
            Noise(se, dof, correlation),
            importance / importance.sum(),
            self.features[tested].T,
        )

    @derived
    def is_tested(self) -> Any:
        """Whether the experiment has an estimate of each effect."""
        se = np.broadcast_to(self.experimental_se, self.coef_shape)
        return np.isfinite(se[0] if self.shape else se)

    @property
    def reference_se(self) -> Values:
        """The sampling error of the reference. One that the user supplied has none."""
        return 0.0 if self.has_own_reference else self.observational_se

    @derived
    def effect_shape(self) -> tuple[int, ...]:
        """``(d,)``."""
        return self.coef_shape[-1:]

    @derived
    def labels(self) -> pd.Index:
        return pd.RangeIndex(*self.effect_shape)

    @derived
    def importance(self) -> Array:
        return np.full(self.effect_shape, 1 / len(self.labels))

    @derived
    def features(self) -> Array:
        return np.empty((len(self.labels), 0))

    @derived
    def feature_names(self) -> tuple[Hashable, ...]:
        return tuple(range(self.features.shape[1]))

    def each_effect(self) -> Evidence:
        """Return a batch of scalar evidence, with one draw for each entry of a coefficient."""
        names = self._given.keys() & {*PER_EFFECT}
        flat: dict[str, Any] = {
            name: np.broadcast_to(getattr(self, name), self.coef_shape).ravel() for name in names
        }
        if (normals := self.random_normals) is not None:
            flat["random_normals"] = normals.reshape(math.prod(self.coef_shape), normals.shape[-1])
        return Evidence.from_fields(**flat, check_input=False)

    def require_variance_identity(self) -> float:
        """Refuse a rule that needs Q."""
        raise ValueError(
            "This rule needs Q, the squared bias read from the noise variances, which exists for "
            "one effect only. For many effects use Recalibrate, Shrink, or Each with another rule."
        )

    def __repr__(self) -> str:
        draws = f"{self.shape[0]:,} draws of " if self.shape else ""
        tested = np.count_nonzero(self.is_tested)
        return f"VectorEvidence({draws}{len(self.labels):,} effects, {tested:,} tested)"


def _shared_by_draws(values: Values) -> Values:
    """Drop an axis of draws that only repeats one row."""
    is_repeated = isinstance(values, np.ndarray) and values.ndim > 1 and values.strides[0] == 0
    return np.asarray(values)[0] if is_repeated else values
