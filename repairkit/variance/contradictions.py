"""Where the data contradict what was declared."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.margins import experimental_margin, observational_margin, variance_limits
from repairkit.validation import Mask, Values
from repairkit.variance.identity import check_identity

#: A state on the very edge of a bound is flagged in half this share of data sets.
_ERROR_RATE = 0.002


class ContradictionWarning(UserWarning):
    """The data contradict the declared bounds."""


class _Test(NamedTuple):
    declaration: str
    fails: Mask
    #: A template for what the data show, and the values that fill it.
    finding: str
    values: tuple[Values, ...]


def is_contradicted(evidence: Evidence) -> Mask:
    """Return whether each draw contradicts any declaration."""
    found = np.zeros(evidence.shape, dtype=bool)
    for test in evidence.shared(_failed_tests):
        found |= test.fails
    return found[()]


def describe_contradictions(evidence: Evidence) -> tuple[str, ...]:
    """Return a sentence for each declaration that the data contradict."""
    sentences = []
    for test in evidence.shared(_failed_tests):
        opening = f"The data contradict the declared {test.declaration}"
        if evidence.shape:
            draws = f"{np.count_nonzero(test.fails):,} of {evidence.shape[0]:,} draws"
            sentences.append(f"{opening} in {draws}.")
        else:
            sentences.append(f"{opening}: {test.finding.format(*test.values)}.")
    return tuple(sentences)


def consequence(repair_withheld: Mask) -> str:
    """Return what a contradiction means for the repaired coefficient."""
    if np.any(repair_withheld):
        return (
            "The learner relies on the declared bounds, so where they are contradicted the "
            "experiment's own estimate takes the place of its coefficient."
        )
    return "A repair that relies on the declared bounds may be far off."


def _failed_tests(evidence: Evidence) -> list[_Test]:
    tests = (*_test_identity(evidence), *_test_coefficients(evidence), *_test_variances(evidence))
    return [test for test in tests if np.any(test.fails)]


def _test_identity(evidence: Evidence) -> Iterator[_Test]:
    contamination = evidence.bounds.contamination
    if contamination is not None and (identity := check_identity(evidence)):
        shift = evidence.experimental_coef - evidence.observational_coef
        yield _Test(
            f"variance identity (contamination={contamination:g})",
            identity.rejected,
            "the noise variances put the squared bias at {:.4g}, but the two coefficients put it "
            "at {:.4g} (z = {:.1f})",
            (evidence.variance_gap, shift * shift, identity.z),
        )


def _test_coefficients(evidence: Evidence) -> Iterator[_Test]:
    bounds = evidence.bounds
    if bounds.c_max is None and bounds.h_max is None:
        return
    coef, margin = evidence.observational_coef, observational_margin(evidence, _ERROR_RATE)
    if bounds.c_max is not None:
        fails = np.abs(coef) - margin > bounds.c_max
        finding = "the observational coefficient is {:.4g} (se {:.3g})"
        yield _Test(f"c_max={bounds.c_max:g}", fails, finding, (coef, evidence.observational_se))
    if bounds.h_max is not None:
        shift = np.abs(evidence.experimental_coef - coef)
        fails = shift - np.hypot(margin, experimental_margin(evidence, _ERROR_RATE)) > bounds.h_max
        se = np.hypot(evidence.observational_se, evidence.experimental_se)
        finding = "the two coefficients differ by {:.4g} (se {:.3g})"
        yield _Test(f"h_max={bounds.h_max:g}", fails, finding, (shift, se))


def _test_variances(evidence: Evidence) -> Iterator[_Test]:
    if not evidence.has_variances:
        return
    bounds = evidence.bounds
    tau = "observational", evidence.observational_variance, evidence.observational_variance_dof
    variance = "experimental", evidence.experimental_variance, evidence.experimental_variance_dof
    for name, (sample, estimate, dof) in (
        ("tau_min", tau),
        ("tau_max", tau),
        ("variance_bound", variance),
    ):
        if (limit := getattr(bounds, name)) is not None:
            lower, higher = variance_limits(dof, _ERROR_RATE)
            is_floor = name == "tau_min"
            fails = estimate * (1 + higher) < limit if is_floor else estimate * (1 - lower) > limit
            finding = f"the {sample} noise variance is {{:.4g}}"
            yield _Test(f"{name}={limit:g}", fails, finding, (estimate,))
