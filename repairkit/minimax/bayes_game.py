"""The exact Bayes rule against two priors on a finite set of states, one for each loss.

Put probabilities α on the assessment risks and multipliers β on the learning risks. For every
feasible pipeline, its worst assessment MSE is at least Σα·assessment + Σβ·(learning − η), and the
Bayes rule makes that sum least. Each state stands for itself and its mirror image (−c, −h).
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize, special
from scipy.stats import qmc

from repairkit.minimax.state_space import State, StateSpace
from repairkit.model.bounds import clip_size
from repairkit.policies import FixedDirect
from repairkit.validation import Array

#: M − ĉ is drawn this many times too widely, to see the wrong signs.
_WIDTH = 1.4
_TINY = 1e-280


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
        uniforms = qmc.Sobol(5, seed=rng).random(size).T + 2.0**-31
        source = np.searchsorted(np.cumsum(shares)[:-1], uniforms[0])
        points = special.ndtri(uniforms[1:])
        log_ratio = math.log(_WIDTH) - (_WIDTH**2 - 1) / 2 * points[0] ** 2
        points[0] *= _WIDTH
        # Data at any state are those at the standard one, shifted and rescaled.
        standard = FixedDirect().fit(space.scenario(State(0.0, 0.0, 1.0, 0.0)))
        noise, log_weight = standard.from_points(points)
        coef = c[source] + np.sqrt(tau[source]) * noise.observational_coef
        mean = theta[source] + np.sqrt(variance[source]) * noise.experimental_coef
        tau_hat = tau[source] * noise.observational_variance
        variance_hat = variance[source] * noise.experimental_variance
        # Mirrored data lose the same. This side keeps a nearly certain θ close to the origin.
        side = np.where(mean < coef, -1.0, 1.0)
        coef, mean = side * coef, side * mean

        by_variances = _log_chi_square(tau_hat, tau, space.m - 1.0)
        by_variances += _log_chi_square(variance_hat, variance, space.dof)
        log_likelihood = np.vstack(
            [
                by_variances
                + _log_normal(coef, sign * c, tau, space.m)
                + _log_normal(mean, sign * theta, variance, space.k)
                for sign in (1, -1)
            ]
        )
        log_likelihood -= log_likelihood.max(axis=0)
        self.likelihood = np.exp(np.maximum(log_likelihood, -300.0))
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
        terms = np.array(
            [
                scale * mean**2,
                -2 * scale * mean,
                scale,
                coef**2 - eta,
                -2 * coef,
                np.ones_like(coef),
            ]
        )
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
        """Raise the bound from a first pair of priors. Its gradient is the Bayes rule's risks."""
        unit = float(alpha @ self.risks(alpha, beta, eta)[0]) + _TINY

        def priors(logs: Array) -> tuple[Array, Array]:
            weights = np.array([alpha, beta]) * np.exp(logs.reshape(2, -1))
            return weights[0] / weights[0].sum(), weights[1] / weights[0].sum()

        def loss(logs: Array) -> tuple[float, Array]:
            alpha, beta = priors(logs)
            assessment, surplus = self.risks(alpha, beta, eta)
            value = float(alpha @ assessment + beta @ surplus)
            slope = np.concatenate([alpha * (assessment - value), beta * surplus])
            return -value / unit, -slope / unit

        return priors(_descend(loss, 2 * len(alpha), steps))

    def hardest_to_learn(self, beta: Array, steps: int) -> Array:
        """Return the prior with the largest Bayes risk of learning, from a first one."""
        unit = self.value(0 * beta, beta, 0.0) + _TINY

        def prior(logs: Array) -> Array:
            weights: Array = beta * np.exp(logs)
            return weights / float(weights.sum())

        def loss(logs: Array) -> tuple[float, Array]:
            weights = prior(logs)
            surplus = self.risks(0 * beta, weights, unit)[1] / unit
            value = float(weights @ surplus)
            return -value, weights * (value - surplus)

        return prior(_descend(loss, len(beta), steps))


def _descend(loss: Callable[[Array], tuple[float, Array]], size: int, steps: int) -> Array:
    result = optimize.minimize(
        loss,
        np.zeros(size),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(-20, 20),
        options={"maxfun": steps, "ftol": 1e-7, "gtol": 1e-6},
    )
    logs: Array = result.x
    return logs


def _log_normal(observed: Array, means: Array, variances: Array, count: int) -> Array:
    """Return the log density of a mean of ``count`` draws, one row per state, up to a constant."""
    log_density: Array = (observed - means[:, None]) ** 2 * (-count / 2 / variances[:, None])
    return log_density - (count > 0) / 2 * np.log(variances[:, None])


def _log_chi_square(observed: Array, variances: Array, dof: float) -> Array:
    """Return the same for a sample variance, in a form that does not cancel at 2**72 draws."""
    change = (variances[0] - variances[:, None]) / variances[:, None]
    excess = (observed - variances[0]) / variances[0]
    log_density: Array = dof / 2 * ((np.log1p(change) - change) - change * excess)
    return log_density
