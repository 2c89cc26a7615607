"""The exact Bayes rule against two priors on a finite set of states, one for each loss.

Put probabilities α on the assessment risks and multipliers β on the learning risks. For every
feasible pipeline, its worst assessment MSE is at least Σα·assessment + Σβ·(learning − η), and the
Bayes rule makes that sum least. Each state stands for itself and its mirror image (−c, −h).
"""

import math

import numpy as np
from scipy import optimize, special
from scipy.stats import qmc

from repairkit.minimax.state_space import STANDARD, StateSpace, data_at
from repairkit.model.bounds import clip_size
from repairkit.validation import Array, Values

#: M − ĉ is drawn this many times too widely, to see the wrong signs. It affects only the error.
_WIDTH = 1.4
#: Keeps a ratio finite where a prior gives the data no mass.
_TINY = 1e-280
#: Smaller likelihoods are raised to this, since numbers that underflow are slow.
_LEAST_LOG = -300.0


class BayesGame:
    """Data drawn from a mixture of states, with its exact likelihood at each of them.

    Parameters
    ----------
    space : StateSpace
        The class and the budget.
    states : ndarray of shape (n_states, 4)
        c, h, τ and ζ.
    shares : ndarray of shape (n_states,)
        The probability, above 0, of drawing from each. It changes only the integration error.
    size : int
        The number of scrambled Sobol points, a power of two.
    rng : Generator
        Scrambles them.
    """

    def __init__(
        self, space: StateSpace, states: Array, shares: Array, size: int, rng: np.random.Generator
    ) -> None:
        c, h, tau, zeta = states.T
        theta, variance = c + h, tau + h * h + zeta
        uniforms = qmc.Sobol(5, seed=rng.integers(2**63)).random(size).T + 2.0**-31
        source = np.searchsorted(np.cumsum(shares)[:-1], uniforms[0])
        points = special.ndtri(uniforms[1:])
        log_ratio = math.log(_WIDTH) - (_WIDTH**2 - 1) / 2 * points[0] ** 2
        points[0] *= _WIDTH
        noise, log_weight = space.scenario(STANDARD).from_points(points)
        data = data_at(states[source], noise)
        # Mirrored data have the same losses. With every draw turned to M ≥ ĉ, θ is near the mean
        # of the states, so its variance does not cancel in the sums below.
        side = np.where(data.experimental_coef < data.observational_coef, -1.0, 1.0)
        coef, mean = side * data.observational_coef, side * data.experimental_coef

        # The first half of the rows is for the states, and the second for their mirror images.
        logs = _log_normal(coef, np.append(c, -c), np.tile(tau, 2), space.m)
        logs += _log_normal(mean, np.append(theta, -theta), np.tile(variance, 2), space.k)
        halves = logs.reshape(2, len(states), size)
        halves += _log_chi_square(data.observational_variance, tau, space.m - 1.0)
        halves += _log_chi_square(data.experimental_variance, variance, space.dof)
        logs -= logs.max(axis=0)
        self.likelihood = np.exp(np.maximum(logs, _LEAST_LOG, out=logs), out=logs)
        mixture = np.tile(shares, 2) @ self.likelihood
        self.likelihood *= np.exp(log_weight + log_ratio) / (size * mixture)
        origin = float(shares @ theta)
        self.powers = np.vander(np.concatenate([theta, -theta]) - origin, 3, increasing=True).T
        self.reference = clip_size(coef, space.c_max) - origin

    def risks(self, alpha: Array, beta: Array, eta: float) -> tuple[Array, Array]:
        """Return the Bayes rule's assessment MSE, and its learning MSE less η, at each state."""
        weighted = np.vstack([self.powers * np.tile(weights, 2) for weights in (alpha, beta)])
        mass, first, second, penalty, learning_first, _ = weighted @ self.likelihood
        mean = first / (mass + _TINY)
        doubt = 4 * np.maximum(second - first * mean, 0.0)
        aim = learning_first / (penalty + _TINY)
        share = penalty / (penalty + doubt + _TINY)
        scale = 4 * (share * (aim - self.reference)) ** 2
        coef = share * aim + doubt / (penalty + doubt + _TINY) * self.reference
        # Both losses are quadratic in θ, so three sums over the data serve each state.
        terms = np.vstack([_quadratic(scale, mean), _quadratic(np.ones_like(coef), coef, eta)])
        sums = (terms @ self.likelihood.T).reshape(2, 3, -1)
        assessment, surplus = (sums * self.powers).reshape(2, 6, -1).sum(axis=1)
        return assessment, surplus

    def value(self, alpha: Array, beta: Array, eta: float) -> float:
        """Return the bound that these priors give. With α = 0 it concerns learning alone."""
        assessment, surplus = self.risks(alpha, beta, eta)
        return float(alpha @ assessment + beta @ surplus)

    def best_multiplier(self, alpha: Array, eta: float) -> float:
        """Return the λ at which the Bayes rule for β = λα just keeps η on average."""

        def surplus(log_ratio: float) -> float:
            return float(alpha @ self.risks(alpha, alpha * eta * math.exp(log_ratio), eta)[1])

        low, high = -120.0, 12.0
        if surplus(low) <= 0 or surplus(high) >= 0:
            return eta * math.exp(low if surplus(low) <= 0 else high)
        return eta * math.exp(optimize.brentq(surplus, low, high, xtol=0.01))

    def least_favourable(
        self, alpha: Array, beta: Array, eta: float, steps: int
    ) -> tuple[Array, Array]:
        """Raise the bound from a first pair of priors. Its gradient is the Bayes rule's risks.

        α is kept a probability. Where it is 0, so that only learning counts, β is.
        """
        start, scaled = np.array([alpha, beta]), int(not alpha.any())
        unit = float(start[scaled] @ self.risks(alpha, beta, eta)[scaled]) + _TINY
        # Learning risks are integrated as differences from their level, which is more precise.
        eta = unit if scaled else eta
        totals = start.sum(axis=1, keepdims=True)

        # Weights are squares, so that unlike a logarithm a weight near 0 can still grow quickly.
        def priors(roots: Array) -> tuple[Array, float]:
            weights = totals * (roots.reshape(2, -1) ** 2 + 1e-30)
            return weights / weights[scaled].sum(), weights[scaled].sum()

        def loss(roots: Array) -> tuple[float, Array]:
            weights, total = priors(roots)
            risks = np.array(self.risks(weights[0], weights[1], eta)) / unit
            value = float(np.sum(weights * risks))
            risks[scaled] -= value
            return -value, -2 * roots * (totals * risks).ravel() / total

        found = optimize.minimize(
            loss,
            np.sqrt(start / (totals + _TINY)).ravel(),
            jac=True,
            method="L-BFGS-B",
            options={"maxfun": steps, "ftol": 1e-7, "gtol": 1e-6},
        )
        alpha, beta = priors(found.x)[0]
        return alpha, beta


def _quadratic(scale: Array, centre: Array, offset: float = 0.0) -> Array:
    """Return the coefficients of 1, θ and θ² in scale·(θ − centre)² − offset."""
    return np.array([scale * centre**2 - offset, -2 * scale * centre, scale])


def _log_normal(observed: Array, means: Array, variances: Array, count: int) -> Array:
    """Return the log density of a mean of ``count`` draws, one row per state, up to a constant."""
    log_density: Array = observed - means[:, None]
    log_density *= log_density
    log_density *= -count / 2 / variances[:, None]
    log_density -= (count > 0) / 2 * np.log(variances[:, None])
    return log_density


def _log_chi_square(observed: Values, variances: Array, dof: float) -> Array:
    """Return the same for a sample variance, in a form that does not cancel at 2**72 draws."""
    change = (variances[0] - variances[:, None]) / variances[:, None]
    excess = (observed - variances[0]) / variances[0]
    log_density: Array = -dof / 2 * change * excess
    log_density += dof / 2 * (np.log1p(change) - change)
    return log_density
