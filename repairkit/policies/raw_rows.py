"""The fixed direct design, row by row, with room to break the model's assumptions."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from repairkit.counts import pooled_dof
from repairkit.model.evidence import Evidence
from repairkit.model.scenario import Scenario
from repairkit.policies.base import Policy, check_standard_law
from repairkit.tables.kurtosis import kurtosis_dof
from repairkit.validation import Array, Values, check_choice, check_real

#: The most rows, m + n + k, that one simulated experiment may have.
MAX_ROWS = 1_000_000
#: Rows simulated at a time: half a megabyte, which stays in the processor's cache.
_ROWS_AT_A_TIME = 65536
_NORMAL_QUARTILE_RANGE = 2 * float(special.ndtri(0.75))


class _RowMoments(NamedTuple):
    """One channel's rows in each draw, reduced to their mean and sums of powers about it."""

    mean: Array
    squares: Array
    fourth_powers: Array


class RawRows(Policy):
    """Simulate every row of the fixed direct design, to measure what a broken assumption costs.

    With its defaults it has the law of `FixedDirect`. Its cost grows with m + n + k, which may be
    at most 1,000,000.

    Parameters
    ----------
    noise : scipy.stats distribution, optional
        The shape of the noise, such as ``stats.t(5)``; by default normal. It is standardised to
        the scenario's variances. One with no finite variance is given the median and the
        interquartile range of that normal noise.
    observational_scale, cheap_scale, diagnostic_scale : float, default=1
        Unequal noise: each multiplies the standard deviation in its channel.
    effect_sd : float, default=0
        Varying effects: each row's coefficient is normal about θ with this standard deviation.
    robust : bool, default=False
        False summarises the rows with the model's Gaussian formulas. True follows
        `Evidence.from_frames`: se(M) comes from the diagnostics alone, and the errors of the two
        variances allow for kurtosis. It needs k >= 2.

    See Also
    --------
    FixedDirect : The same design under the model's assumptions, at a cost that ignores the counts.

    Examples
    --------
    Diagnostics that are twice as noisy double the spread of M:

    >>> from repairkit import Scenario
    >>> scenario = Scenario(h=0, tau=1, m=10, n=0, k=100)
    >>> draws = RawRows(diagnostic_scale=2).fit(scenario).sample(5000, random_state=0)
    >>> print(f"{draws.experimental_coef.std():.2f}")
    0.20
    """

    def __init__(
        self,
        noise: Any = None,
        *,
        observational_scale: float = 1.0,
        cheap_scale: float = 1.0,
        diagnostic_scale: float = 1.0,
        effect_sd: float = 0.0,
        robust: bool = False,
    ) -> None:
        self.noise = noise
        self.observational_scale = observational_scale
        self.cheap_scale = cheap_scale
        self.diagnostic_scale = diagnostic_scale
        self.effect_sd = effect_sd
        self.robust = robust

    def fit(self, scenario: Scenario) -> Self:
        check_standard_law(self, scenario)
        super().fit(scenario)
        rows = scenario.m + scenario.n + scenario.k
        if rows > MAX_ROWS:
            raise ValueError(
                f"RawRows simulates every row, so m + n + k must be at most {MAX_ROWS:,}; got "
                f"{rows:,}. FixedDirect takes any counts."
            )
        for name in ("observational_scale", "cheap_scale", "diagnostic_scale"):
            check_real(name, getattr(self, name), above=0)
        check_real("effect_sd", self.effect_sd, at_least=0)
        check_choice("robust", self.robust, (False, True))
        if self.robust and scenario.k < 2:
            raise ValueError(f"robust=True needs k >= 2 to measure se(M); got k={scenario.k}.")
        self.location_, self.spread_ = _location_and_spread(self.noise)
        return self

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        scenario = self.scenario_
        m, n, k = scenario.m, scenario.n, scenario.k
        tau_sd, sd = math.sqrt(scenario.tau), math.sqrt(scenario.variance)
        # Each row is multiplied by its dose. The log's doses alternate between 1 and −1.
        log_sds = np.resize([1.0, -1.0], m) * (tau_sd * self.observational_scale)
        log = self._channel(size, log_sds, rng, dosed=True)
        cheap = self._channel(size, np.full(n, sd * self.cheap_scale), rng, dosed=False)
        tested = self._channel(size, np.full(k, sd * self.diagnostic_scale), rng, dosed=True)
        if not (log.squares.all() and (tested.squares + cheap.squares * (not self.robust)).all()):
            raise ValueError(
                "In some draws all rows of a channel were equal, so they show no variance. "
                f"Discrete noise needs larger counts than m={m}, n={n}, k={k}."
            )
        dof = pooled_dof(n, k)
        variance = (cheap.squares + tested.squares) / dof
        counts: dict[str, Values] = {"k": k}
        if self.robust:
            counts = {
                "k": variance / (tested.squares / (k * (k - 1))),
                "dof": k - 1,
                "observational_dof": m - 1,
                "observational_variance_dof": _variance_dof(m - 1, log),
                "experimental_variance_dof": _variance_dof(dof, cheap, tested),
            }
        return Evidence.from_fields(
            observational_coef=scenario.c + log.mean,
            observational_variance=log.squares / (m - 1),
            experimental_coef=scenario.theta + tested.mean,
            experimental_variance=variance,
            m=m,
            n=n,
            **counts,
            budget=(float(m), float(n), float(k)),
            bounds=scenario.bounds,
            check_input=True,
        )

    def _channel(
        self, size: int, sds: Array, rng: np.random.Generator, *, dosed: bool
    ) -> _RowMoments:
        """Simulate a block of draws at a time. Undosed rows have a known mean of 0."""
        channel = _RowMoments(*np.zeros((3, size)))
        step = max(_ROWS_AT_A_TIME // max(len(sds), 1), 1)
        for start in range(0, size if len(sds) else 0, step):
            draws, shape = slice(start, start + step), (min(step, size - start), len(sds))
            rows = _sample(self.noise, shape, rng)
            rows -= self.location_
            rows *= sds / self.spread_
            if dosed:
                if self.effect_sd:
                    rows += rng.normal(0.0, self.effect_sd, shape)
                channel.mean[draws] = rows.mean(axis=1)
                rows -= channel.mean[draws, None]
            channel.squares[draws] = np.vecdot(rows, rows)
            if self.robust:
                rows *= rows
                channel.fourth_powers[draws] = np.vecdot(rows, rows)
        return channel


def _variance_dof(dof: int, *channels: _RowMoments) -> Values:
    """Return the degrees of freedom of a Gaussian variance as precise as this pooled one."""
    squares = sum(channel.squares for channel in channels)
    kurtosis = (dof + 1) * sum(channel.fourth_powers for channel in channels) / squares**2
    return kurtosis_dof(kurtosis, dof)


def _sample(noise: Any, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    if noise is None:
        return rng.standard_normal(shape)
    if hasattr(noise, "rvs"):
        return np.array(noise.rvs(size=shape, random_state=rng), dtype=float).reshape(shape)
    return np.array(noise.sample(shape, rng=rng), dtype=float)


def _location_and_spread(noise: Any) -> tuple[float, float]:
    """Return what standardises a distribution, of scipy's older interface or its newer one."""
    if noise is None:
        return 0.0, 1.0
    is_older = hasattr(noise, "rvs")
    try:
        location, spread = noise.mean(), noise.std() if is_older else noise.standard_deviation()
        if not np.isfinite(spread):
            low, location, high = (noise.ppf if is_older else noise.icdf)([0.25, 0.5, 0.75])
            spread = (high - low) / _NORMAL_QUARTILE_RANGE
        if np.ndim(spread) == 0 and 0 < spread < math.inf:
            return float(location), float(spread)
    except (AttributeError, TypeError, ValueError):
        pass
    raise ValueError(
        "noise must be one univariate scipy.stats distribution with valid parameters and some "
        f"spread, such as stats.t(5); got {noise!r:.80}."
    )
