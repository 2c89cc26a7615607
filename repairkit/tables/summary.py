"""From a user's tables to the fields of an `Evidence`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from repairkit.tables.reading import Roles, Sample, read_sample
from repairkit.tables.reading.agreement import dose_notes, require_agreement
from repairkit.tables.regression import Fit, fit_sample
from repairkit.validation import check_choice

#: With fewer rows than this off the usual outcome in an arm, no interval holds its level.
LEAST_EVENTS = 10
#: The tail probability at which a variance's error is widened for being estimated itself.
_TAIL = 0.01
#: By Edgeworth's expansion, this squared skewness of a coefficient costs a 95% interval one point.
_HARMLESS_SKEW = 0.04
#: What each further unit of it adds to 1/dof, as set by simulation, and where that stops.
_SKEW_COST, _LEAST_SKEWED_DOF = 0.4, 2.0


def summarise_tables(
    observational: Any,
    experimental: Any,
    cheap: Any,
    roles: Roles,
    missing: str,
    declares_identity: bool,
) -> dict[str, Any]:
    """Regress each table, and return the statistics in the units of the coefficient."""
    check_choice("missing", missing, ("raise", "drop"))
    drop = missing == "drop"
    log = read_sample(observational, "observational", roles, drop=drop)
    experiment = read_sample(experimental, "experimental", roles, drop=drop)
    samples = [log, experiment]
    if cheap is not None and getattr(cheap, "shape", (1,))[0]:
        samples.append(read_sample(cheap, "cheap", roles, drop=drop, fixed_dose=True))
    for sample in samples[1:]:
        require_agreement(log, sample)
    # The small samples go first, so that a refusal does not wait for the large one.
    pool = [fit_sample(sample) for sample in samples[1:]]
    observed, tested = fit_sample(log), pool[0]

    shares = np.array([fit.residual_dof for fit in pool]) / sum(fit.residual_dof for fit in pool)
    parts = shares * [fit.noise_variance / observed.dose_variance for fit in pool]
    tau, variance = observed.noise_variance / observed.dose_variance, parts.sum()
    # The dose variance divides both, so its error enters V̂ − τ̂ in proportion to h².
    tau_noise = _noise(observed, tau, max(variance - tau, 0.0))
    variance_noise = sum(map(_noise, pool, parts))
    notes = [note for sample in samples for note in sample.notes]
    if declares_identity and experiment.outcome.two_values():
        notes.append(
            f"The outcome {roles.outcome!r} is binary, so its variance follows its mean. The "
            "declared variance identity is unlikely to hold, even if its check passes."
        )
    return {
        "observational_coef": observed.coef,
        "observational_variance": tau,
        "experimental_coef": tested.coef,
        "experimental_variance": variance,
        "observational_se": observed.se,
        "n": sum(sample.n_rows for sample in samples[2:]),
        "experimental_se": tested.se,
        "dof": _dof_under_skew(tested),
        "observational_dof": _dof_under_skew(observed),
        "observational_variance_dof": 2 * tau**2 / tau_noise,
        "experimental_variance_dof": 2 * variance**2 / variance_noise,
        "notes": (*notes, *dose_notes(log, experiment), *_cheap_notes(*pool)),
        "no_verdict_reason": _too_few_events(experiment),
    }


def _dof_under_skew(fit: Fit) -> float:
    """Return the degrees of freedom, lowered if a few units carry a skewed outcome.

    Those few cannot show their own skew, but the residuals of all units can.
    """
    excess = max(fit.skewness**2 - _HARMLESS_SKEW, 0.0)
    lowered = fit.dof / (1 + _SKEW_COST * excess * fit.dof)
    return max(lowered, min(fit.dof, _LEAST_SKEWED_DOF))


def _noise(fit: Fit, noise_weight: float, dose_weight: float = 0.0) -> float:
    """Return the variance of a weighted sum of the relative errors of a fit's two variances."""
    weights = np.array([noise_weight, dose_weight])
    widening = special.stdtrit(fit.n_units - 1, _TAIL) / special.ndtri(_TAIL)
    return float(weights @ fit.variance_covariance @ weights * widening**2)


def _cheap_notes(tested: Fit, cheap: Fit | None = None) -> Iterator[str]:
    if cheap is None:
        return
    ratio = cheap.noise_variance / tested.noise_variance
    if np.log(ratio) ** 2 > 4**2 * (_noise(tested, 1.0) + _noise(cheap, 1.0)):
        yield (
            f"The cheap rows have {ratio:.3g} times the noise variance of the experiment, which is "
            "more than chance. Rules that need Q assume that the two are the same."
        )


def _too_few_events(experiment: Sample) -> str | None:
    """Return why no interval holds, if the outcome rarely differs from one value in some arm."""
    outcome, treatment = experiment.outcome, experiment.treatment
    assert treatment is not None
    is_binary = outcome.two_values() is not None
    usual = outcome.typical_value()
    is_usual = outcome.values == usual
    if not is_binary and is_usual.mean() <= 0.5:
        return None
    is_high = treatment.values > treatment.values.mean(dtype=float)
    names = ("treated", "untreated") if treatment.two_values() else ("high-dose", "low-dose")
    for arm, rows in zip(names, (is_high, ~is_high), strict=True):
        size, same = int(rows.sum()), int(is_usual[rows].sum())
        fewest = min(same, size - same) if is_binary else size - same
        if fewest < LEAST_EVENTS:
            found, needed = (
                (
                    f"is binary and takes its rarer value in {fewest}",
                    "events and as many non-events",
                )
                if is_binary
                else (f"differs from {usual:g} in {fewest}", "such events")
            )
            return (
                f"The outcome {outcome.name!r} {found} of the experiment's {size:,} {arm} rows. "
                f"No interval holds its level without {LEAST_EVENTS} {needed} in each arm."
            )
    return None
