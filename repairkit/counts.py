"""The counts of observational, cheap and diagnostic draws."""

from typing import Any

from repairkit.validation import check_count


def pooled_dof(n: Any, k: Any) -> Any:
    """Return the degrees of freedom of V̂, from n cheap and k diagnostic draws."""
    return n + k - (k > 0)


def check_budget(m: Any, n: Any, k: Any) -> tuple[int, int, int]:
    """Return the three counts as Python integers, if they suffice for both variances."""
    m, n, k = check_count("m", m), check_count("n", n), check_count("k", k)
    if m < 2:
        raise ValueError(f"m must be at least 2 to estimate the observational variance; got {m}.")
    if pooled_dof(n, k) < 1:
        raise ValueError(
            f"The experimental variance needs n >= 1 or k >= 2 samples; got n={n} and k={k}."
        )
    return m, n, k
