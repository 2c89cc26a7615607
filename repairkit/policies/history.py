"""What a decision rule may see: the running statistics of experiments under way."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from repairkit.model.bounds import Bounds, clip_size
from repairkit.model.evidence import Evidence
from repairkit.model.margins import sequential_quantile
from repairkit.validation import Array, Values, check_level

#: The rows of `History.totals`: the `Counts` used, and a regression for each sample.
_USED, _OBSERVATIONAL, _EXPERIMENTAL = range(3)
#: A regression through the origin is kept as Σx², the slope and the residual sum of squares.
_WEIGHT, _COEF, _ENERGY = range(3)


T = TypeVar("T")


class Counts(NamedTuple, Generic[T]):
    """A number of draws for each channel."""

    observational: T
    cheap: T
    diagnostic: T


class RowSummary(NamedTuple):
    """The sufficient statistics of some rows (x, y) of one channel. No rows give three zeros.

    ``weight`` is Σx², ``score`` is Σxy/sqrt(Σx²), and ``energy`` is Σy² less the squared score.
    Where every x is 0, the energy may be split between the last two in any way.
    """

    weight: Values
    score: Values
    energy: Values


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class History:
    """The past of the experiments that are still running, with one array entry for each.

    Until a channel has enough draws, its coefficient is 0 and its variance and error are infinite.
    A live experiment has arrays of length 1.

    Attributes
    ----------
    step : int
        How many queries have been answered.
    used, left : Counts
        Draws taken and still allowed, as ``.observational``, ``.cheap`` and ``.diagnostic``.
    reference, observational_coef, observational_se, observational_variance : ndarray
        b, ĉ, its error and τ̂, as in `Evidence`.
    experimental_coef, experimental_se, experimental_variance, k, dof : ndarray
        M = Σxy/Σx², its error, V̂, Σx² and the degrees of freedom of V̂.
    bounds : Bounds
        What is declared.
    memory : ndarray or None
        The ``memory`` of the last query.
    rng : Generator
        For a rule that randomises. It is independent of the data.
    size : int
        The length of the arrays. It shrinks as experiments stop.
    """

    totals: Array
    caps: Counts[float]
    bounds: Bounds
    rng: np.random.Generator
    own_reference: Array | None = None
    memory: Any = None
    step: int = 0

    def __post_init__(self) -> None:
        # The caps rest on these totals, so a rule must not be able to edit them.
        self.totals.setflags(write=False)

    @classmethod
    def empty(
        cls,
        size: int,
        caps: tuple[float, float, float],
        bounds: Bounds,
        rng: np.random.Generator,
        reference: Values | None = None,
    ) -> Self:
        """Return the history of ``size`` experiments that have not begun."""
        return cls(
            totals=np.zeros((3, 3, size)),
            caps=Counts(*map(float, caps)),
            bounds=bounds,
            rng=np.random.default_rng(rng.integers(2**63)),
            own_reference=None if reference is None else np.broadcast_to(reference, size),
        )

    @property
    def size(self) -> int:
        return int(self.totals.shape[-1])

    @cached_property
    def used(self) -> Counts[Array]:
        return Counts(*self.totals[_USED])

    @property
    def regressions(self) -> Array:
        """Σx², the slope and the residual sum of squares, with a row for each sample."""
        return self.totals[_OBSERVATIONAL:].swapaxes(0, 1)

    @property
    def left(self) -> Counts[Array]:
        return Counts(*(cap - used for cap, used in zip(self.caps, self.used, strict=True)))

    @property
    def observational_coef(self) -> Array:
        return self.totals[_OBSERVATIONAL, _COEF, :]

    @property
    def experimental_coef(self) -> Array:
        return self.totals[_EXPERIMENTAL, _COEF, :]

    @property
    def reference(self) -> Array:
        if self.own_reference is not None:
            return self.own_reference
        return np.asarray(clip_size(self.observational_coef, self.bounds.c_max))

    @property
    def k(self) -> Array:
        return self.totals[_EXPERIMENTAL, _WEIGHT, :] / self._dose_unit

    @property
    def dof(self) -> Array:
        return self.used.cheap + self.used.diagnostic - (self.totals[_EXPERIMENTAL, _WEIGHT, :] > 0)

    @property
    def observational_variance(self) -> Array:
        return self._variance(self.totals[_OBSERVATIONAL, _ENERGY], self.used.observational - 1)

    @property
    def experimental_variance(self) -> Array:
        return self._variance(self.totals[_EXPERIMENTAL, _ENERGY], self.dof)

    @property
    def observational_se(self) -> Array:
        return np.sqrt(_ratio(self.observational_variance, self.used.observational, np.inf))

    @property
    def experimental_se(self) -> Array:
        return np.sqrt(_ratio(self.experimental_variance, self.k, np.inf))

    def margin(self, level: float = 0.95) -> Array:
        """Return the half-width of the interval for θ that allows for stopping at any time."""
        error_rate = 1 - check_level(level)
        quantile = sequential_quantile(self.k, np.maximum(self.dof, 1), error_rate)
        return quantile * self.experimental_se

    def after(
        self, counts: Counts[Array] | Counts[int], blocks: list[RowSummary | None], **changes: Any
    ) -> Self:
        """Return the history with a block of answers added for each channel that has one."""
        totals = self.totals.copy()
        rows = (_OBSERVATIONAL, _EXPERIMENTAL, _EXPERIMENTAL)
        for channel, (row, block) in enumerate(zip(rows, blocks, strict=True)):
            if block is not None:
                # Past 2**53 the sum may round up.
                used = self.used[channel] + counts[channel]
                totals[_USED, channel] = np.minimum(used, self.caps[channel])
                totals[row] = _merge(totals[row], block)
        return replace(self, totals=totals, **changes)

    def select(self, chosen: NDArray[np.intp]) -> Self:
        """Return the history of some of the experiments."""
        arrays = {"own_reference": self.own_reference, "memory": self.memory}
        kept = {name: values[chosen] for name, values in arrays.items() if values is not None}
        return replace(self, totals=self.totals.take(chosen, axis=-1), **kept)

    def require_variances(self, opening: str) -> None:
        """Raise an error that begins with ``opening`` if some experiment lacks τ̂ or V̂."""
        if (least := self.used.observational.min()) < 2:
            raise ValueError(f"{opening} {least:g} observational draws, where τ̂ needs 2.")
        if self.dof.min() < 1:
            raise ValueError(f"{opening} no cheap draw and under 2 diagnostics; V̂ needs either.")

    def to_evidence(self) -> Evidence:
        """Return the evidence of the experiments as they stand."""
        return Evidence(
            observational_coef=self.observational_coef,
            observational_variance=self.observational_variance,
            experimental_coef=self.experimental_coef,
            experimental_variance=self.experimental_variance,
            m=self.used.observational,
            n=self.used.cheap,
            k=self.k,
            diagnostic_draws=self.used.diagnostic,
            dof=self.dof,
            budget=self.caps[:],
            bounds=self.bounds,
            reference=self.own_reference,
            adaptive=True,
            check_input=False,
        )

    @cached_property
    def _dose_unit(self) -> Array:
        """The observational mean of x², in which variances are expressed. The model's is 1."""
        return 1 / _ratio(self.used.observational, self.totals[_OBSERVATIONAL, _WEIGHT], 1.0)

    def _variance(self, energy: Array, dof: Array) -> Array:
        # Answers that are all equal leave the variance unknown; they do not show that it is 0.
        return _ratio(energy, dof * self._dose_unit * (energy > 0), np.inf)

    def __repr__(self) -> str:
        return f"History({self.size} running, step={self.step})"


def _ratio(top: Values, bottom: Array, otherwise: float) -> Array:
    if bottom.min() > 0:
        return top / bottom
    ratio = np.full(bottom.shape, otherwise)
    np.divide(top, bottom, out=ratio, where=bottom > 0)
    return ratio


def _merge(totals: Array, block: RowSummary) -> tuple[Array, Array, Array]:
    """Update a regression through the origin, without ever subtracting two sums of squares."""
    weight, coef, energy = totals
    root, joint = np.sqrt(block.weight), weight + block.weight
    surprise = block.score - root * coef
    return (
        joint,
        coef + _ratio(root * surprise, joint, 0.0),
        energy + block.energy + _ratio(weight, joint, 1.0) * surprise**2,
    )
