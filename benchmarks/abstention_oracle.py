"""The wrong-sign MSE of DiagnosticAbstention with PooledQ, by plain quadrature in logarithms.

It shares no code with the package. M is integrated in closed form, and the law of V̂ − τ̂ is its
saddlepoint approximation, whose relative error is of order 1/dof. The reference is not clipped.
"""

import numpy as np
from scipy import special


def log_gap_density(gap, tau, variance, tau_dof, variance_dof):
    a, b = variance_dof / 2, tau_dof / 2
    up, down = variance / a, tau / b
    # The tilt t solves variance/(1 − up·t) − tau/(1 + down·t) = gap, a quadratic.
    quadratic = gap * up * down
    linear = variance * down + tau * up - gap * (down - up)
    constant = variance - tau - gap
    tilt = -2 * constant / (linear + np.sqrt(linear**2 - 4 * quadratic * constant))
    cumulant = -a * np.log1p(-up * tilt) - b * np.log1p(down * tilt)
    curvature = a * (up / (1 - up * tilt)) ** 2 + b * (down / (1 + down * tilt)) ** 2
    return cumulant - tilt * gap - 0.5 * np.log(2 * np.pi * curvature)


def log_loss_given_gap(gap, h, tau, variance, m, k, eta, slack):
    q = np.minimum(gap, 1.0)[:, None]
    margin = np.sqrt(32 * np.log(np.maximum(1, 8 * q / (slack * eta))) / k)
    threshold = np.maximum(0, np.sqrt(q) - margin)
    noise, error_noise = variance / k, tau / m
    spread = (1 / noise + 1 / error_noise) ** -0.5
    sides = []
    for mean in (abs(h), -abs(h)):  # the reference is on either side of θ, at distance x
        peak = (mean * noise - threshold * error_noise) / (noise + error_noise)
        reach = 9 * spread / np.maximum(1, -peak / spread / 3)
        low, high = np.maximum(peak - reach, 0), np.maximum(peak, 0) + reach
        x = low + (high - low) * (np.arange(200) + 0.5) / 200
        terms = (
            np.log(4 * q * (np.sqrt(q) + x) ** 2 * (high - low) / 200)
            + special.log_ndtr(-(x + threshold) / noise**0.5)
            - 0.5 * ((x - mean) ** 2 / error_noise + np.log(2 * np.pi * error_noise))
        )
        sides.append(special.logsumexp(terms, axis=1))
    return np.logaddexp(*sides)


def log_wrong_sign_mse(h, tau, zeta, m, n, k, eta):
    variance, z = tau + h**2 + zeta, max(k * eta, np.e)
    slack = min(0.5, np.sqrt(np.log(z) / z))
    edges = np.geomspace((1 - slack) * eta, 60, 1201)
    for _ in range(5):
        gap = (edges[1:] + edges[:-1]) / 2
        terms = log_gap_density(gap, tau, variance, m - 1, n + k - 1) + np.log(np.diff(edges))
        terms += log_loss_given_gap(gap, h, tau, variance, m, k, eta, slack)
        live = np.flatnonzero(terms > terms.max() - 25)
        if len(live) > 500:
            break
        edges = np.geomspace(edges[max(live[0] - 1, 0)], edges[min(live[-1] + 2, 1200)], 1201)
    return special.logsumexp(terms)
