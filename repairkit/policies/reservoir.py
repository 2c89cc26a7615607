"""Any adaptive experiment, simulated from fixed direct data without knowing the state."""

from typing import Any

import numpy as np

from repairkit.counts import check_budget, pooled_dof
from repairkit.model.evidence import Evidence
from repairkit.policies.adaptive import AdaptiveCapped
from repairkit.policies.batched_rule import BatchedRule
from repairkit.policies.history import History, RowSummary
from repairkit.policies.noise import Indices, chi_square
from repairkit.policies.query import DecisionRule
from repairkit.policies.simulation import run_rule
from repairkit.policies.tilting import Tilting
from repairkit.validation import Array, Seed, Values, check_choice, check_generator, check_type


class _UnspentData:
    """One channel's unspent data: a score S ~ N(√s·coef, variance), and some pure noise values.

    Only the number and the energy of the noise values are kept. Given those, their direction is
    uniform, so a block of any size is split off with three random numbers.
    """

    def __init__(
        self, coef: Values, weight: float, energy: Values, count: float, rng: np.random.Generator
    ) -> None:
        score = np.atleast_1d(coef) * weight**0.5
        self.state = np.array(np.broadcast_arrays(score, weight, energy, count))
        self.rng = rng

    def answer(self, paths: Indices, count: Array, dose: Values) -> RowSummary:
        score, weight, energy, values = self.state[:, paths]
        # The log has one noise value fewer than draws, so its last block takes none for the score.
        normal = self.rng.standard_normal(len(paths)) * ((count > 0) & (values >= count))
        taken, kept = chi_square(count - 1, self.rng), chi_square(values - count, self.rng)
        total = normal**2 + taken + kept
        scale = np.divide(energy, total, out=np.zeros_like(total), where=total > 0)
        noise = np.sqrt(scale) * normal

        # A block at one dose is one query of weight count·x², and count − 1 residuals.
        asked = count * dose**2
        left = np.maximum(weight - asked, 0)
        angle = np.arctan2(np.sqrt(asked), np.sqrt(left))
        rho, rest = np.sin(angle), np.cos(angle)
        self.state[:, paths] = rest * score - rho * noise, left, scale * kept, values - count
        return RowSummary(asked, rho * score + rest * noise, scale * taken)


class _StretchedTilting(Tilting):
    """The law of ``exact=False``. It differs only in the energy of the n + k noise values.

    Their mean square u is χ²(d)/d where it should be χ²(d + 1)/(d + 1), and the ratio of those
    densities is proportional to exp((u − log u)/2).
    """

    def _log_weight(self, statistics: Array, rng: np.random.Generator) -> Values:
        n, k = float(self.scenario.n), float(self.scenario.k)
        count, weight, score, excess = statistics[1::2]
        score = score / np.sqrt(weight + (weight == 0))
        # Spend the rest of the budget. The two parts' means differ by one more noise value.
        share = np.minimum(weight / k, 1)
        contrast = np.sqrt(1 - share) * score - np.sqrt(share) * rng.standard_normal(len(count))
        energy = count + excess - score**2 + contrast**2 + chi_square(n + k - count, rng)
        mean_square = energy / (n + k)
        log_weight: Array = (mean_square - 1 - np.log(mean_square)) / 2
        return log_weight


class Reservoir(AdaptiveCapped):
    """Run a decision rule on data from the fixed direct design, as if it had been adaptive.

    It needs no knowledge of the state, so `replay` tells what a rule might have done with an
    experiment that has already been run. Start from S = √k·M, s = k and the n + k values of pure
    noise. To answer a query at dose x, take the next noise value Z, and with ρ = x/√s::

        y = ρS + sqrt(1−ρ²)·Z,     S ← sqrt(1−ρ²)·S − ρZ,     s ← s − x²

    The paper shows that such a simulation exists. This construction is ours.

    Parameters
    ----------
    rule : callable
        As for `AdaptiveCapped`.
    exact : bool, default=True
        True serves the caps (m, n, k) from fixed data of counts (m, n + 1, k), with exactly the
        law of `AdaptiveCapped`. False uses the same budget, and is off by about 0.24/(n + k − 1)
        in total variation.
    max_steps : int, default=10_000
        As for `AdaptiveCapped`.

    See Also
    --------
    AdaptiveCapped : Draws each answer from the state itself, which is faster.

    Examples
    --------
    >>> from repairkit import Scenario
    >>> from repairkit.policies import FixedDirect, StopWhenSignClear
    >>> fixed = FixedDirect().fit(Scenario(h=0.9, m=10**6, n=10**6, k=2000)).sample(random_state=0)
    >>> print(Reservoir(StopWhenSignClear()).replay(fixed, random_state=0).k < 200)
    True
    """

    def __init__(self, rule: DecisionRule, *, exact: bool = True, max_steps: int = 10_000) -> None:
        self.rule = rule
        self.exact = exact
        self.max_steps = max_steps

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        fixed = self.scenario_.replace(n=self.scenario_.n + self._extra_draws())
        return self.replay(fixed.tell(fixed.draw(size, rng)), rng)

    @classmethod
    def _drawing_methods(cls) -> tuple[Any, ...]:
        return *super()._drawing_methods(), cls.replay

    def tilting(self) -> Tilting:
        is_exact = self._extra_draws() or not self.scenario_.k
        kind = Tilting if is_exact else _StretchedTilting
        return kind(self.rule_, self.max_steps, self.scenario_)

    def replay(self, evidence: Evidence, random_state: Seed = None) -> Evidence:
        """Turn the evidence of a fixed direct design into that of the adaptive one.

        Parameters
        ----------
        evidence : Evidence
            One data set or many draws, with every diagnostic at dose 1. Its counts are the caps,
            less one cheap draw if ``exact``.
        random_state : int or Generator, optional
            The seed of the rotations and of the rule.

        Returns
        -------
        Evidence
        """
        m, n, k = self._caps(evidence)
        rng = check_generator(random_state)
        size = np.size(evidence.reference)
        reference = evidence.reference if evidence.has_own_reference else None
        # Stretching d noise values to d + 1 keeps their mean square, which is V̂.
        spare = float(self.exact and k == 0)
        energy = evidence.experimental_variance * (n + k + spare)
        # Split the noise between the two channels first: in one sum, a huge n would round k away.
        shares = chi_square(np.repeat([[n], [k], [spare]], size, axis=1), rng)
        cheap_energy, diagnostic_energy, _ = energy * shares / shares.sum(axis=0)
        log_energy = evidence.observational_variance * (m - 1)
        replayed = run_rule(
            BatchedRule(self.rule),
            self.max_steps,
            History.empty(size, (m, n, k), evidence.bounds, rng, reference),
            [
                _UnspentData(evidence.observational_coef, m, log_energy, m - 1, rng),
                _UnspentData(0.0, 0.0, cheap_energy, n, rng),
                _UnspentData(evidence.experimental_coef, k, diagnostic_energy, k, rng),
            ],
        ).to_evidence()
        replayed = replayed.replace(simulated=evidence.is_simulated, check_input=False)
        return replayed if evidence.shape else replayed[0]

    def _extra_draws(self) -> int:
        check_choice("exact", self.exact, (True, False))
        return int(self.exact)

    def _caps(self, evidence: Evidence) -> tuple[float, float, float]:
        check_type("evidence", evidence, Evidence)
        m, n, k = evidence.budget
        dof = pooled_dof(n, k)
        expected = {"m": m, "n": n, "k": k, "dof": dof}
        matches = all(np.all(getattr(evidence, name) == at) for name, at in expected.items())
        if evidence.adaptive or not matches or m % 1 or k % 1:
            raise ValueError(
                "evidence must come from a fixed direct design, with whole counts and n + k − 1 "
                f"degrees of freedom; got adaptive={evidence.adaptive}, m={m:g}, n={n:g}, k={k:g} "
                f"and dof={np.max(evidence.dof):g}."
            )
        n -= self._extra_draws()
        if n < 0:
            raise ValueError("An exact replay spends one cheap draw; got n=0. Use exact=False.")
        check_budget(m, n, k)
        return m, n, k
