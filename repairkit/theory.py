"""The paper's asymptotic formulas. They give orders and exponents, never constants.

The defaults describe the paper's class: U = 2.5, a noise unit of 1 and no contamination.
"""

import math

from repairkit.model.targets import TARGETS
from repairkit.validation import check_choice, check_count, check_real

__all__ = [
    "acquisition_cost",
    "auxiliary_precision",
    "critical_allowance",
    "critical_window",
    "frontier",
    "frontier_exponent",
    "has_frontier",
    "log_richness",
    "sign_exponent",
    "strength_regime",
    "target_rate",
]

_PAPER_TAU_MAX = 2.5


def auxiliary_precision(
    m: int, n: int, k: int, *, contamination: float = 0.0, noise_unit: float = 1.0
) -> float:
    """Return E = 1/m + 1/(n+k) + (Δ/u)², the order of Q's squared error.

    Parameters
    ----------
    m, n, k : int
        The numbers of observational, cheap and diagnostic draws.
    contamination : float, default=0
        Δ, the most by which V − τ may exceed h².
    noise_unit : float, default=1
        u, the lower bound L on the observational noise variance.

    Returns
    -------
    float
    """
    m = check_count("m", m, at_least=1)
    experimental = check_count("n + k", check_count("n", n) + check_count("k", k), at_least=1)
    contamination = check_real("contamination", contamination, at_least=0)
    noise_unit = check_real("noise_unit", noise_unit, above=0)
    return 1 / m + 1 / experimental + (contamination / noise_unit) ** 2


def log_richness(k: int, precision: float) -> float:
    """Return ℓ = log(1/(k²E)), the log of the factor by which Q's error E lies below 1/k².

    Parameters
    ----------
    k : int
        The number of diagnostic draws.
    precision : float
        E, from `auxiliary_precision`.

    Returns
    -------
    float
    """
    k, precision = _check_channels(k, precision)
    return -2 * math.log(k) - math.log(precision)


def has_frontier(k: int, precision: float) -> bool:
    """Return whether 1 < ℓ < 2k. Elsewhere the frontier means nothing, and its formulas refuse.

    The arguments are those of `log_richness`.
    """
    return 1 < log_richness(k, precision) < 2 * k


def sign_exponent(z: float, k: int, *, tau_max: float = _PAPER_TAU_MAX) -> float:
    """Return ψ(z) = 2z/(U + z/k). With allowance z/k, wrong signs cost about exp(−ψ)/k².

    Parameters
    ----------
    z : float
        The scaled allowance kη.
    k : int
        The number of diagnostic draws.
    tau_max : float, default=2.5
        U, the upper bound on the observational noise variance.

    Returns
    -------
    float
    """
    z, k = check_real("z", z, above=0), check_count("k", k, at_least=1)
    return 2 * z / (check_real("tau_max", tau_max, above=0) + z / k)


def frontier_exponent(
    z: float, k: int, precision: float, *, tau_max: float = _PAPER_TAU_MAX
) -> float:
    """Return X = min(ℓ, 2z/U): to first order, the best assessment MSE is exp(−X)/k².

    The arguments are those of `sign_exponent` and `log_richness`.
    """
    z, tau_max = check_real("z", z, above=0), check_real("tau_max", tau_max, above=0)
    return min(_checked_richness(k, precision), 2 * z / tau_max)


def frontier(
    eta: float,
    k: int,
    precision: float,
    *,
    tau_max: float = _PAPER_TAU_MAX,
    noise_unit: float = 1.0,
) -> float:
    """Return the asymptotic frontier u²·exp(−X)/k². Only its leading logarithm is claimed.

    Parameters
    ----------
    eta : float
        The allowance η on the learning MSE.
    k : int
        The number of diagnostic draws.
    precision : float
        E, from `auxiliary_precision`. `has_frontier` must hold.
    tau_max : float, default=2.5
        U, the upper bound on the observational noise variance.
    noise_unit : float, default=1
        u, which gives the result the unit of an assessment MSE.

    Returns
    -------
    float
    """
    k = check_count("k", k, at_least=1)
    exponent = frontier_exponent(k * check_real("eta", eta, above=0), k, precision, tau_max=tau_max)
    return (check_real("noise_unit", noise_unit, above=0) / k) ** 2 * math.exp(-exponent)


def critical_allowance(k: int, precision: float, *, tau_max: float = _PAPER_TAU_MAX) -> float:
    """Return z_c = Uℓ/(2 − ℓ/k), where ψ = ℓ. Past η = z_c/k, more allowance buys nothing.

    The arguments are those of `frontier_exponent`.
    """
    return _inverse_sign_exponent(_checked_richness(k, precision), k, tau_max)


def critical_window(
    k: int, precision: float, *, tau_max: float = _PAPER_TAU_MAX
) -> tuple[float, float]:
    """Return the two values of z at which ψ = ℓ ∓ sqrt(ℓ·log ℓ), around `critical_allowance`.

    Only the order of the width has a basis in the paper; the constant 1 is our choice. The upper
    end is infinite if ψ never gets there. The arguments are those of `frontier_exponent`.
    """
    richness = _checked_richness(k, precision)
    margin = math.sqrt(richness * math.log(richness))
    low, high = (_inverse_sign_exponent(richness + side * margin, k, tau_max) for side in (-1, 1))
    return low, high


def target_rate(target: str, m: int, k: int, precision: float, *, power: float = 1.5) -> float:
    """Return the order of the best assessment MSE of a target.

    Parameters
    ----------
    target : str
        "gain" has min(E, 1/k) + 1/k², for learners whose MSE is of order 1/k. "potential" has
        min(E, 1/k), and "population" min(E, 1/K), with K = min(k, m). The other rates are ours:
        1/k² for the "learned_loss" of the clipped mean, 1/k for "total_strength", and for
        "residual_strength" 1/K, E^(p−1)·K^(p−2) or E^(p/2), by its `strength_regime`.
    m, k : int
        The numbers of observational and diagnostic draws.
    precision : float
        E, from `auxiliary_precision`.
    power : float, default=1.5
        The exponent p of a strength target, between 1 and 2.

    Returns
    -------
    float
    """
    check_choice("target", target, TARGETS)
    k, precision = _check_channels(k, precision)
    smaller_count = min(k, check_count("m", m, at_least=1))
    p = check_real("power", power, above=1, below=2)
    strength_rates: dict[str, float] = {
        "mean": 1 / smaller_count,
        "joint": precision ** (p - 1) * smaller_count ** (p - 2),
        "variance": precision ** (p / 2),
    }
    return {
        "gain": min(precision, 1 / k) + 1 / k**2,
        "potential": min(precision, 1 / k),
        "population": min(precision, 1 / smaller_count),
        "learned_loss": 1 / k**2,
        "residual_strength": strength_rates[strength_regime(m, k, precision)],
        "total_strength": 1 / k,
    }[target]


def strength_regime(m: int, k: int, precision: float) -> str:
    """Return which channel sets the rate for |h|ᵖ, with K = min(k, m).

    It is "mean" if E ≥ 1/K, "variance" if E < 1/K², and "joint" between them. The arguments are
    those of `target_rate`.
    """
    k, precision = _check_channels(k, precision)
    smaller_count = min(k, check_count("m", m, at_least=1))
    if precision * smaller_count >= 1:
        return "mean"
    return "joint" if precision * smaller_count**2 >= 1 else "variance"


def acquisition_cost(
    mse: float, *, observational_price: float = 1.0, diagnostic_price: float = 1.0
) -> float:
    """Return (w+1)/ε + λ/√ε, the order of the cost of assessing the gain in the clean model.

    Parameters
    ----------
    mse : float
        The assessment MSE ε that is wanted.
    observational_price : float, default=1
        w, the price of an observational draw, where a cheap draw costs 1.
    diagnostic_price : float, default=1
        λ ≥ 1, the price of a diagnostic draw.

    Returns
    -------
    float
    """
    mse = check_real("mse", mse, above=0)
    observational = check_real("observational_price", observational_price, at_least=0)
    diagnostic = check_real("diagnostic_price", diagnostic_price, at_least=1)
    return (observational + 1) / mse + diagnostic / math.sqrt(mse)


def _check_channels(k: int, precision: float) -> tuple[int, float]:
    return check_count("k", k, at_least=1), check_real("precision", precision, above=0)


def _checked_richness(k: int, precision: float) -> float:
    richness = log_richness(k, precision)
    if not has_frontier(k, precision):
        raise ValueError(
            f"The frontier needs 1 < ℓ < 2k, where ℓ = log(1/(k²·precision)); got ℓ={richness:.3g} "
            f"from k={k} and precision={precision:.3g}."
        )
    return richness


def _inverse_sign_exponent(exponent: float, k: int, tau_max: float) -> float:
    """Return the z at which ψ(z) is the exponent. ψ never reaches 2k."""
    tau_max = check_real("tau_max", tau_max, above=0)
    return tau_max * exponent / (2 - exponent / k) if exponent < 2 * k else math.inf
