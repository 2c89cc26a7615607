"""A report's findings in plain sentences. They are ASCII, so that any terminal prints them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from repairkit.report.digits import percent
from repairkit.report.findings import Findings
from repairkit.variance.contradictions import consequence, describe_contradictions
from repairkit.variance.identity import check_identity

_SENTENCES = {
    "improved": "The repair improved on the reference: with {level} confidence, the new "
    "coefficient is closer to the true one.",
    "harmed": "The repair harmed the estimate: with {level} confidence, the new coefficient is "
    "further from the true one than the reference was.",
    "unchanged": "The coefficient is unchanged: the reference was kept, so nothing was gained or "
    "lost.",
    "inconclusive": "The result is inconclusive: at {level} confidence, the data cannot tell "
    "whether the new coefficient or the reference is closer to the true one.",
}
_NO_VERDICT = "The result is inconclusive, because no verdict can be given. {reason}"
#: Below this strength, the identity check passes nearly anything.
_WEAK_SIGNAL = 2


def sentence(report: Findings) -> str:
    """Return the verdict of one data set, or the share of each verdict in a batch."""
    if not report.evidence.shape:
        return str(sentence_of_each(report))
    shares = (f"{verdict} in {np.mean(report.verdict == verdict):.1%}" for verdict in _SENTENCES)
    return f"Of {len(report.verdict):,} draws, the verdict is {', '.join(shares)}."


def sentence_of_each(report: Findings) -> Any:
    """Return the verdict of each draw as a sentence."""
    evidence = report.evidence
    sentences = np.empty(evidence.shape, dtype=object)
    for verdict, template in _SENTENCES.items():
        sentences[report.verdict == verdict] = template.format(level=percent(report.level))
    is_unbounded = (report.verdict == "inconclusive") & np.isinf(report.coef_interval.high)
    for applies, reason in (
        (True, "The experiment has too few draws to rule out any value."),
        (evidence.k == 0, "There is no experiment with a dose to judge the repair by."),
        (bool(evidence.no_verdict_reason), evidence.no_verdict_reason),
    ):
        sentences[is_unbounded & applies] = _NO_VERDICT.format(reason=reason)
    return sentences[()]


def notes(report: Findings) -> Iterator[str]:
    """Yield what qualifies the verdict, the gravest first."""
    evidence = report.evidence
    if contradictions := describe_contradictions(evidence):
        yield from contradictions
        yield consequence(report.repair_withheld)
        yield "The intervals and the verdict do not rely on what is contradicted."
    if evidence.no_verdict_reason and evidence.no_verdict_reason not in sentence(report):
        yield evidence.no_verdict_reason
    yield from evidence.notes
    is_experiment = (report.coef == evidence.experimental_coef) & (report.verdict != "unchanged")
    if np.all(is_experiment) and not np.any(report.uses_variance_channel):
        yield (
            "The repair is the experiment's own estimate, so harm cannot show: a harmful repair "
            "would come out as inconclusive, never as harmed."
        )
    if evidence.adaptive:
        yield "Sampling was adaptive, so the intervals are widened to hold under optional stopping."


def identity_summary(report: Findings) -> list[str]:
    """Return the identity check and its part in the intervals, if there is a check."""
    identity, evidence = check_identity(report.evidence), report.evidence
    if identity is None:
        return []
    if evidence.shape:
        return [
            f"Variance identity: rejected in {np.mean(identity.rejected):.1%} of draws, and used "
            f"by the intervals in {np.mean(report.uses_variance_channel):.1%}."
        ]
    strength = format(identity.strength, "z.1f" if np.abs(identity.strength) < 1e4 else ".1e")
    finding = "The data reject it" if identity.rejected else "The data do not reject it"
    if not identity.rejected and identity.strength < _WEAK_SIGNAL:
        finding += ", which says little with so weak a signal"
    use = "It is not declared, so nothing relies on it."
    if evidence.bounds.contamination is not None:
        use = f"It is declared, and {'' if report.uses_variance_channel else 'un'}used here."
    figures = f"signal strength {strength}, z = {identity.z:z.1f}"
    return [f"Variance identity: {figures}. {finding}. {use}"]
