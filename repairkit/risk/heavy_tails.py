"""Tell an infinite risk from the losses that were met.

If the share of losses above x falls as 1/x^α, the j-th largest of a sample is about j^(−1/α) times
the largest. At α ≤ 1 the mean is infinite, and just above 1 no sample resolves it. A bounded loss
levels off instead, however rare and large it is.
"""

import numpy as np

from repairkit.risk.integrand import Integrand
from repairkit.risk.lattice import fixed_cloud
from repairkit.risk.trial import Trial
from repairkit.validation import Array

#: The ranks that are compared. Each is 4 times the one before.
_RANKS = np.array([4, 16, 64, 256])
#: At α = 1 each of those losses is 4 times the next, and at α = 2, where the variance turns
#: infinite, twice. The first ratio is the noisiest, so it is asked for less.
_HEAVY_RATIOS = np.array([1.5, 2.2, 2.9])
#: Light tails can look heavy among fewer draws than this, so sampling goes on to it in doubt.
_ENOUGH_DRAWS = 2**19
#: Where one point holds this share of a batch's losses, it may lie beside a pole.
_SUSPICIOUS_SHARE = 0.1
#: The search for a pole shrinks a cloud fourfold in each pass, down to 1e-5 standard deviations.
_SHRINKAGE, _PASSES, _CLOUD, _LAST_CLOUD = 4.0, 8, 251, 4093
#: The losses have levelled off if the 8th largest of a cloud is within this ratio of the largest.
_LEVEL = 1.3


def _is_heavy(losses: Array) -> bool:
    ranked = np.sort(losses)[-_RANKS]
    return bool(ranked[-1] > 0 and (ranked[:-1] > _HEAVY_RATIOS * ranked[1:]).all())


def _explain(name: str) -> str:
    return (
        f"{name} is infinite, or too heavy-tailed to resolve: its largest losses grow without "
        "levelling off. A rule may divide by something that can come close to 0."
    )


class LargestLosses:
    """The largest losses of each MSE that sampling has met."""

    def __init__(self, trial: Trial) -> None:
        self._names, self._rows = trial.names, trial.rows("learning", "assessment")
        self._largest = np.zeros((len(self._rows), _RANKS[-1]))
        self._draws = 0

    def add(self, losses: Array) -> None:
        """Take in a batch, with a row for every figure."""
        self._draws += losses.shape[1]
        for kept, row in zip(self._largest, self._rows, strict=True):
            contenders = np.concatenate([kept, losses[row][losses[row] > kept[0]]])
            kept[:] = np.partition(contenders, -len(kept))[-len(kept) :]

    def heavy_figures(self) -> list[str]:
        """Return the MSEs whose largest losses have not levelled off so far."""
        rows = zip(self._rows, self._largest, strict=True)
        return [self._names[row] for row, largest in rows if _is_heavy(largest)]

    def unresolved(self) -> str:
        """Return why an MSE cannot be resolved, or an empty string."""
        heavy = self.heavy_figures() if self._draws >= _ENOUGH_DRAWS else []
        return _explain(heavy[0]) if heavy else ""


class PoleWatch:
    """Closes in on any loss of an MSE that towers over its batch, to see if it has a bound.

    Attributes
    ----------
    suspects : dict of int to ndarray
        For each row, the point of such a loss, until it has been examined.
    reason : str
        Why an MSE cannot be resolved, or an empty string.
    """

    def __init__(self, integrand: Integrand) -> None:
        self._integrand, self.reason = integrand, ""
        self._highest = dict.fromkeys(integrand.precise, 0.0)
        self.suspects: dict[int, Array] = {}

    def inspect(self, points: Array, losses: Array, totals: list[float]) -> None:
        """Note the suspects of a batch, given the sum of each row of its losses."""
        for row, highest in self._highest.items():
            top = losses[row].argmax()
            if losses[row, top] > max(_SUSPICIOUS_SHARE * totals[row], highest):
                self._highest[row], self.suspects[row] = losses[row, top], points[:, top]

    def examine(self, max_draws: int) -> None:
        """Close in on each suspect, as far as the cap on evaluations allows."""
        for row in list(self.suspects):
            if not self.reason and self._close_in(row, self.suspects[row], max_draws):
                del self.suspects[row]

    @np.errstate(all="ignore")
    def _close_in(self, row: int, point: Array, max_draws: int) -> bool:
        """Return whether the draws were enough to tell."""
        for done in range(1, _PASSES + 1):
            cloud = fixed_cloud(_CLOUD if done < _PASSES else _LAST_CLOUD, len(point))
            points = np.column_stack([point, cloud * _SHRINKAGE**-done + point[:, None]])
            if self._integrand.evaluations + points.shape[1] > max_draws:
                return False
            losses, log_density = self._integrand(points)
            losses = np.where(np.isfinite(losses[row] + log_density), losses[row], 0.0)
            self._highest[row] = max(self._highest[row], _LEVEL * losses.max())
            if losses.max() <= _LEVEL * np.partition(losses, -8)[-8]:
                return True
            point = points[:, losses.argmax()]
        if _is_heavy(losses):
            self.reason = _explain(self._integrand.trial.names[row])
        return True
