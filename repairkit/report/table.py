"""The table of a report on one effect."""

import numpy as np

from repairkit.inference.intervals import Interval, experiment_interval
from repairkit.report.digits import Digits, percent
from repairkit.report.findings import Findings

_OTHER_TARGETS = {
    "potential": "Squared error of the reference",
    "population": "Squared confounding bias",
    "residual_strength": "Residual strength",
    "total_strength": "Total strength",
}


def table(found: Findings) -> list[tuple[str, ...]]:
    """Return the header and the rows. Many draws show their means."""
    evidence, thetas = found.evidence, found.coef_interval
    reference, experiment = evidence.reference, evidence.experimental_coef
    coefs = Digits(evidence.experimental_se, evidence.observational_se)
    # The variance channel may pin θ down far better than the experiment does.
    truths = Digits(np.minimum(thetas.width, evidence.experimental_se))
    gains = Digits(found.gain_interval.width, np.abs(found.estimate))
    header = "", "mean" if evidence.shape else "estimate", "se", f"{percent(found.level)} interval"
    rows: list[tuple[str, ...]] = [header]
    observed = coefs.write(evidence.observational_coef), coefs.write(evidence.observational_se), ""
    if np.array_equal(reference, evidence.observational_coef):
        rows.append(("Reference (observational)", *observed))
    else:
        rows += [("Reference", coefs.write(reference), "", ""), ("Observational", *observed)]
    bias = ""
    if np.all(evidence.k > 0):
        alone = coefs.span(experiment_interval(evidence, 1 - found.level))
        se, bias = coefs.write(evidence.experimental_se), truths.write(reference - experiment)
        rows.append(("Experiment alone", coefs.write(experiment), se, alone))
    biases = Interval(reference - thetas.high, reference - thetas.low)
    gain = gains.write(found.estimate) if found.target == "gain" else ""
    rows += [
        ("Repair", coefs.write(found.coef), "", ""),
        ("True coefficient", "", "", truths.span(thetas)),
        ("Bias of the reference", bias, "", truths.span(biases)),
        ("Gain (fall in squared error)", gain, "", gains.span(found.gain_interval)),
    ]
    if found.target != "gain":
        rows.append((_OTHER_TARGETS[found.target], f"{np.mean(found.estimate):.4g}", "", ""))
    return rows
