"""The table of a report on one effect."""

import numpy as np

from repairkit.inference.comparisons import error_of
from repairkit.inference.intervals import Interval
from repairkit.report.digits import Digits, percent
from repairkit.report.findings import Findings
from repairkit.report.headline import coef_digits
from repairkit.validation import Values

_OTHER_TARGETS = {
    "potential": "Squared error of the reference",
    "learned_loss": "Squared error of the repair",
    "population": "Squared confounding bias",
    "residual_strength": "Residual strength",
    "total_strength": "Total strength",
}


def table(found: Findings) -> list[tuple[str, ...]]:
    """Return the header and the rows. Many draws show their means."""
    evidence, thetas, fine = found.evidence, found.coef_interval, coef_digits(found)
    reference, experiment = evidence.reference, evidence.experimental_coef
    coefs = Digits(
        found.experiment_interval.width, evidence.experimental_se, evidence.observational_se
    )
    header = "", "mean" if evidence.shape else "estimate", "se", f"{percent(found.level)} interval"
    log = evidence.observational_coef, evidence.observational_se
    is_log = not evidence.has_own_reference and np.array_equal(reference, log[0])
    rows = [
        header,
        _row("Reference (old number)", fine, reference, log[1] if is_log else None),
        _row("Repair (new number)", fine, found.coef),
    ]
    if not is_log and evidence.has_log:
        rows.append(_row("Log alone", coefs, *log))
    if np.all(evidence.has_experiment):
        se, confounding = evidence.experimental_se, found.confounding_interval
        rows.append(_row("Experiment alone", coefs, experiment, se, found.experiment_interval))
        error = reference - experiment
        if np.any(found.uses_variance_channel):
            rows.append(_row("With the declared noise", fine, span=thetas))
            error = error_of(reference, thetas).clip(error)
        rows.append(_row("Error of the old number", coefs, error, span=error_of(reference, thetas)))
        if confounding:
            gap = log[0] - experiment, np.hypot(log[1], se)
            rows.append(_row("Confounding of the log", coefs, *gap, confounding))
    gains = Digits(found.gain_interval.width, np.abs(found.estimate))
    name = (
        "Gain (fall in squared error)"
        if found.against == "reference"
        else "Gain over the experiment alone"
    )
    gain = found.estimate if found.target == "gain" else None
    rows.append(_row(name, gains, gain, span=found.gain_interval))
    if gain is None:
        name = _OTHER_TARGETS.get(found.target, found.target.replace("_", " ").capitalize())
        rows.append(_row(name, Digits(np.abs(found.estimate)), found.estimate))
    return rows


def _row(
    name: str,
    digits: Digits,
    value: Values | None = None,
    se: Values | None = None,
    span: Interval | None = None,
) -> tuple[str, ...]:
    numbers = ("" if number is None else digits.write(number) for number in (value, se))
    return name, *numbers, digits.span(span) if span else ""
