"""The states on which repairs of many effects are compared.

Recalibrate was designed on SUITE and TUNING. Nothing was tuned on FRESH, whose biases are drawn at
random, with other effects and errors too.
"""

import numpy as np


def every_tenth(theta, start=0):
    return np.broadcast_to(np.arange(theta.shape[-1]) % 10 == start, theta.shape)


# Each gives b - theta from the effects, standard normal noise z, the errors and a generator.
SUITE = {
    "none": lambda theta, z, se, rng: 0 * z,
    "0.5z": lambda theta, z, se, rng: 0.5 * z,
    "1.5z": lambda theta, z, se, rng: 1.5 * z,
    "5z": lambda theta, z, se, rng: 5 * z,
    "6 on every tenth": lambda theta, z, se, rng: 6.0 * every_tenth(theta),
    "2 + 0.3z": lambda theta, z, se, rng: 2 + 0.3 * z,
    "theta + 0.3z": lambda theta, z, se, rng: theta + 0.3 * z,
    "2 + 0.5theta + 0.7z": lambda theta, z, se, rng: 2 + 0.5 * theta + 0.7 * z,
}
TUNING = {
    "shift and outliers": lambda theta, z, se, rng: 1.5 + 6.0 * every_tenth(theta, 3),
    "heavy tails": lambda theta, z, se, rng: 0.7 * rng.standard_t(2, z.shape),
    "understates": lambda theta, z, se, rng: -0.4 * theta + 0.3 * z,
    "saturates": lambda theta, z, se, rng: 5 * np.tanh(theta / 5) - theta,
    "random factors": lambda theta, z, se, rng: theta * np.expm1(0.4 + 0.15 * z),
    "curved": lambda theta, z, se, rng: 0.1 * theta**2,
    "small shift": lambda theta, z, se, rng: -0.8 + 0.2 * z,
    "one-sided": lambda theta, z, se, rng: rng.exponential(1.5, z.shape),
    "grows with the error": lambda theta, z, se, rng: 2 * se + 0.3 * z,
    "two groups": lambda theta, z, se, rng: 1.5 * np.sign(z),
    "a few wrong signs": lambda theta, z, se, rng: -2 * theta * (z > 1.2),
    "factor and outliers": lambda theta, z, se, rng: 0.6 * theta - 8 * (z > 1.4),
    "Laplace": lambda theta, z, se, rng: rng.laplace(0, 0.5, z.shape),
    "unrelated log": lambda theta, z, se, rng: 6 + 2 * z - theta,
}


def random_bias(seed):
    """Return the name and function of a bias whose parts are each present by chance."""
    pick = np.random.default_rng(seed)
    sign, size = pick.choice([-1, 1], 2), pick.uniform(0.3, 1, 5)
    parts = {
        "shift": (0.5, lambda theta, z, se: 3 * sign[0] * size[0] + 0 * z),
        "factor": (0.5, lambda theta, z, se: (2.0 ** (sign[1] * size[1]) - 1) * theta),
        "wave": (0.25, lambda theta, z, se: 1.5 * size[2] * np.sin(theta / 2)),
        "outliers": (0.3, lambda theta, z, se: 9 * size[3] * np.sign(z) * (np.abs(z) > 1.6)),
        "error": (0.15, lambda theta, z, se: 2 * size[4] * se + 0 * z),
    }
    chosen = {name: part for name, (chance, part) in parts.items() if pick.random() < chance}
    scatter, tails = 0.1 * 20 ** pick.random(), pick.choice([3, 100])

    def bias(theta, z, se, rng):
        rest = scatter * rng.standard_t(tails, z.shape)
        return sum((part(theta, z, se) for part in chosen.values()), rest)

    return " + ".join([*chosen, f"{scatter:.2f}t({tails})"]), bias


FRESH = dict(map(random_bias, range(30)))


def draw_states(bias, d, count, rng, kind):
    """Return the effects, the references and the experiment's standard errors."""
    if kind == "Fresh":
        theta = 2 + 2 * rng.standard_t(6, (count, d))
        se = rng.permutation(np.geomspace(0.5, 2, d))
    elif kind == "Tuning":
        theta, se = rng.gamma(2, 2, (count, d)), rng.permutation(np.linspace(0.5, 1.8, d))
    else:
        theta, se = rng.normal(3, 2, (count, d)), np.sqrt(np.geomspace(0.4, 2.5, d))
    z, noise = rng.standard_normal((2, count, d))
    return theta, theta + bias(theta, z, se, rng) + 0.1 * noise, se
